#include "core/rns_base.h"

namespace rnsign {

RnsBase::RnsBase(size_t bits, size_t count, size_t skip, uint32_t least_gap) : bits_(bits) {
  const uint32_t top = (uint32_t{1} << bits) - least_gap;
  for (uint32_t m = top - 1; moduli_.size() < skip + count; m -= 2) {
    RNSIGN_CHECK(top - m < kMaxModulusGap);
    // GMP's test has no false positives below 2^64.
    if (mpz_probab_prime_p(BigInt(m).get_mpz_t(), 1) != 0) moduli_.push_back(m);
  }
  moduli_.erase(moduli_.begin(), moduli_.end() - static_cast<ptrdiff_t>(count));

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
