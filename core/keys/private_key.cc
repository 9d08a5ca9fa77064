#include "core/keys/private_key.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <utility>

namespace rnsign {
namespace {

// Smaller factors can be found, and could collide with the moduli of an RNS base.
constexpr size_t kMinPrimeBits = 256;
// Generators do not make their primes exactly equal in length.
constexpr size_t kSpareBits = 32;

size_t ShortestPrimeBits(const PrivateKey& key) {
  size_t shortest = kMaxModulusBits;
  for (size_t i = 0; i < key.prime_count(); ++i)
    shortest = std::min(shortest, BitLength(key.Factor(i).prime));
  return shortest;
}

absl::Status Inconsistent(std::string_view why) {
  return Invalid("the key is inconsistent: ", why);
}

// As ed - 1 is a multiple of every element's order, halving it leads to a square root of 1. With
// probability 1/2 or more that root is not +-1, and then it shares a factor with `composite`.
BigInt FindFactor(const BigInt& composite, const BigInt& order_multiple) {
  const size_t twos = mpz_scan1(order_multiple.get_mpz_t(), 0);
  BigInt base = 1;
  for (int attempt = 0; attempt < 64; ++attempt) {
    mpz_nextprime(base.get_mpz_t(), base.get_mpz_t());
    BigInt root = PowMod(base, order_multiple >> twos, composite);
    size_t squarings = 0;
    for (; root != 1 && root != composite - 1; ++squarings) {
      if (squarings == twos) return 1;  // It was no multiple of the order, so d is wrong.
      BigInt square = root * root % composite;
      if (square == 1) return gcd(root - 1, composite);
      root = std::move(square);
    }
  }
  return 1;
}

// Fermat's test is enough: this looks for damage, and every signature is checked besides.
bool LooksPrime(const BigInt& value) {
  return value > 3 && value % 2 != 0 && PowMod(3, value - 1, value) == 1;
}

absl::Status RecoverPrimes(const PublicKey& key, PrivateNumbers& numbers) {
  if (numbers.d <= 0 || numbers.d >= key.modulus()) return Inconsistent("d is out of range");
  const BigInt order_multiple = numbers.d * key.exponent() - 1;
  for (std::vector<BigInt> pending = {key.modulus()}; !pending.empty();) {
    const BigInt value = std::move(pending.back());
    pending.pop_back();
    if (BitLength(value) < kMinPrimeBits || LooksPrime(value)) {
      numbers.primes.push_back(value);
      continue;
    }
    const BigInt factor = FindFactor(value, order_multiple);
    if (factor == 1) return Inconsistent("d does not belong to n and e");
    pending.insert(pending.end(), {factor, value / factor});
  }
  return absl::OkStatus();
}

absl::Status CheckPrimes(const PublicKey& key, const std::vector<BigInt>& primes) {
  BigInt product = 1;
  for (const BigInt& prime : primes) {
    if (prime > key.modulus() || gcd(product, prime) != 1) return Inconsistent("a prime is wrong");
    product *= prime;
  }
  if (primes.size() < 2 || product != key.modulus())
    return Inconsistent("the primes do not multiply to the modulus");
  for (const BigInt& prime : primes) {
    if (BitLength(prime) < kMinPrimeBits)
      return Invalid("the key is unsafe: it has a factor of under ", kMinPrimeBits, " bits");
    if (!LooksPrime(prime)) return Inconsistent("a factor is not prime");
    if (gcd(prime - 1, BigInt(key.exponent())) != 1) return Inconsistent("e has no inverse");
  }
  return absl::OkStatus();
}

// Nothing signs with these numbers, but a file in which they are wrong has been damaged or edited.
absl::Status CheckDerivedNumbers(const PublicKey& key, const PrivateNumbers& numbers) {
  const std::vector<BigInt>& primes = numbers.primes;
  BigInt earlier_primes = 1;
  for (size_t i = 0; i < primes.size(); earlier_primes *= primes[i++]) {
    const auto inverts_e = [&](const BigInt& d) {
      return d * key.exponent() % (primes[i] - 1) == 1;
    };
    if (numbers.d != 0 && !inverts_e(numbers.d)) return Inconsistent("d does not invert e");
    if (i < numbers.exponents.size() && !inverts_e(numbers.exponents[i]))
      return Inconsistent("a CRT exponent does not belong to its prime");
    if (i == 0 || i > numbers.coefficients.size()) continue;
    const BigInt& coefficient = numbers.coefficients[i - 1];
    const BigInt one = i == 1 ? BigInt(coefficient * primes[1] % primes[0])
                              : BigInt(coefficient * earlier_primes % primes[i]);
    if (one != 1) return Inconsistent("a CRT coefficient does not belong to the primes");
  }
  return absl::OkStatus();
}

// Moves a number to locked memory.
SecretBytes Stow(const BigInt& value) {
  SecretBytes bytes(CeilDiv(BitLength(value), 8));
  ToBigEndian(value, bytes);
  return bytes;
}

}  // namespace

absl::StatusOr<PrivateKey> PrivateKey::Create(PublicKey public_key, PrivateNumbers numbers) {
  WipeGmpMemoryOnFree();
  const absl::Cleanup wipe = WipeStack;
  if (numbers.primes.empty()) {
    numbers = {.d = numbers.d};
    RNSIGN_TRY(RecoverPrimes(public_key, numbers));
  }
  RNSIGN_TRY(CheckPrimes(public_key, numbers.primes));
  RNSIGN_TRY(CheckDerivedNumbers(public_key, numbers));
  return PrivateKey(std::move(public_key), numbers.primes);
}

absl::StatusOr<PrivateKey> PrivateKey::FromPrimes(std::vector<BigInt> primes, uint64_t exponent) {
  BigInt modulus = 1;
  for (const BigInt& prime : primes) modulus *= prime;
  RNSIGN_ASSIGN(PublicKey public_key, PublicKey::FromNumbers(modulus, exponent));
  return Create(std::move(public_key), {.primes = std::move(primes)});
}

PrivateKey::PrivateKey(PublicKey public_key, const std::vector<BigInt>& primes)
    : public_key_(std::move(public_key)) {
  size_t longest = 0;
  for (const BigInt& prime : primes) {
    longest = std::max(longest, BitLength(prime));
    const BigInt others = public_key_.modulus() / prime;
    factors_.push_back({Stow(prime), Stow(Inverse(public_key_.exponent(), prime - 1)),
                        Stow(others * Inverse(others, prime))});
  }
  const auto* fit = std::ranges::find_if(kRegularKeySizes, [&](KeySize size) {
    return primes.size() == PrimeCount(size) && longest <= PrimeBits(size) &&
           public_key_.bits() <= ModulusBits(size);
  });
  if (fit != kRegularKeySizes.end()) size_ = *fit;
}

PrimeFactor PrivateKey::Factor(size_t index) const {
  const auto& [prime, exponent, idempotent] = factors_.at(index);
  return {FromBigEndian(prime), FromBigEndian(exponent), FromBigEndian(idempotent)};
}

std::vector<std::string> PrivateKey::Warnings() const {
  std::vector<std::string> warnings;
  if (public_key_.bits() < 2048) {
    warnings.push_back(absl::StrCat("its modulus has ", public_key_.bits(),
                                    " bits; verifiers may insist on 2048 or more"));
  }
  if (prime_count() > MostPrimesFor(public_key_.bits())) {
    warnings.push_back(absl::StrCat("it has ", prime_count(), " primes; more than ",
                                    MostPrimesFor(public_key_.bits()),
                                    " make a modulus of its length easier to factor"));
  } else if (const size_t shortest = ShortestPrimeBits(*this);
             shortest + kSpareBits < public_key_.bits() / MostPrimesFor(public_key_.bits())) {
    warnings.push_back(absl::StrCat("one of its primes has only ", shortest,
                                    " bits, which makes its modulus easier to factor"));
  }
  if (public_key_.exponent() < 65537) {
    warnings.push_back(absl::StrCat("its public exponent is ", public_key_.exponent(),
                                    "; verifiers may insist on 65537 or more"));
  }
  return warnings;
}

}  // namespace rnsign
