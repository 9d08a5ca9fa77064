// An RSA private key that has passed validation.
#pragma once

#include <string>
#include <vector>

#include "core/big_int.h"
#include "core/key_size.h"
#include "core/keys/public_key.h"
#include "core/secret.h"

namespace rnsign {

// The private numbers as a file gives them, named as in RFC 8017. Any list may be empty.
struct PrivateNumbers {
  BigInt d;
  std::vector<BigInt> primes;
  std::vector<BigInt> exponents;     // dP, dQ, d_3, ...
  std::vector<BigInt> coefficients;  // qInv, t_3, ...
};

// What an engine needs of one prime p. Secret, all of it.
struct PrimeFactor {
  BigInt prime;
  BigInt exponent;  // d mod (p - 1)
  // 1 modulo p, and 0 modulo the other primes. A signature is the sum, modulo n, of each prime's
  // power times this, so a power need not be reduced modulo its prime first.
  BigInt idempotent;
};

// Immutable. Of a file's numbers only the primes are used: the rest is derived from them, once.
class PrivateKey {
 public:
  // Checks every given number against the others. Recovers the primes if they are missing.
  static absl::StatusOr<PrivateKey> Create(PublicKey public_key, PrivateNumbers numbers);
  static absl::StatusOr<PrivateKey> FromPrimes(std::vector<BigInt> primes, uint64_t exponent);

  const PublicKey& public_key() const { return public_key_; }
  KeySize size() const { return size_; }
  size_t prime_count() const { return factors_.size(); }
  PrimeFactor Factor(size_t index) const;

  // What is unusual about the key, for its owner to read.
  std::vector<std::string> Warnings() const;

 private:
  PrivateKey(PublicKey public_key, const std::vector<BigInt>& primes);

  PublicKey public_key_;
  KeySize size_ = KeySize::kIrregular;
  std::vector<std::array<SecretBytes, 3>> factors_;  // Each `PrimeFactor`, big-endian.
};

}  // namespace rnsign
