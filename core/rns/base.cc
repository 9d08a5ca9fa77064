#include "core/rns/base.h"

namespace rnsign {
namespace {

std::vector<uint32_t> PrimesBelow(uint32_t top, size_t count, size_t skip) {
  std::vector<uint32_t> primes;
  for (uint32_t m = top - 1; primes.size() < skip + count; m -= 2) {
    RNSIGN_CHECK(top - m < kMaxModulusGap);
    if (IsPrime(m)) primes.push_back(m);
  }
  return {primes.end() - static_cast<ptrdiff_t>(count), primes.end()};
}

}  // namespace

// GMP's test has no false positives below 2^64.
bool IsPrime(uint32_t number) { return mpz_probab_prime_p(BigInt(number).get_mpz_t(), 1) != 0; }

RnsBase::RnsBase(size_t bits, size_t count, size_t skip)
    : RnsBase(PrimesBelow(uint32_t{1} << bits, count, skip)) {}

RnsBase::RnsBase(std::vector<uint32_t> moduli) : moduli_(std::move(moduli)) {
  for (const uint32_t m : moduli_) product_ *= m;
  for (const uint32_t m : moduli_)
    inverse_terms_.push_back(Inverse(terms_.emplace_back(product_ / m), m));
  terms_.emplace_back(-product_);
}

void RnsBase::Tabulate(std::span<uint32_t> out, absl::FunctionRef<BigInt(size_t)> value) const {
  RNSIGN_CHECK(out.size() >= size());
  for (size_t i = 0; i < size(); ++i) out[i] = ModWord(value(i), moduli_[i]);
}

void RnsBase::Residues(std::span<uint32_t> out, const BigInt& value) const {
  RNSIGN_CHECK(out.size() >= size());
  for (size_t i = 0; i < size(); ++i) out[i] = ModWord(value, moduli_[i]);
}

}  // namespace rnsign
