// An RSA public key, and the algorithms that it may be used with.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/algorithm.h"
#include "core/big_int.h"
#include "core/key_size.h"
#include "core/keys/jwk_labels.h"
#include "core/openssl.h"

namespace rnsign {

inline constexpr uint64_t kMaxPublicExponent = uint64_t{1} << 33;

class PublicKey {
 public:
  static absl::StatusOr<PublicKey> FromNumbers(const BigInt& modulus, const BigInt& exponent,
                                               JwkLabels labels = {});
  // Keeps the public half only.
  static absl::StatusOr<PublicKey> FromOpenSsl(const EVP_PKEY& key);

  const BigInt& modulus() const { return modulus_; }
  uint64_t exponent() const { return exponent_; }
  size_t bits() const { return BitLength(modulus_); }
  // The length of every signature.
  size_t bytes() const { return CeilDiv(bits(), 8); }
  // All six, unless the key is marked for PSS or is too small for one.
  const std::vector<Algorithm>& algorithms() const { return algorithms_; }
  // They restrict nothing, and are no part of the key when keys are compared.
  const JwkLabels& labels() const { return labels_; }

  bool operator==(const PublicKey& other) const {
    return modulus_ == other.modulus_ && exponent_ == other.exponent_ &&
           algorithms_ == other.algorithms_;
  }

  // Explains why the algorithm is not among `algorithms()`.
  absl::Status Allows(Algorithm algorithm) const;

  // SubjectPublicKeyInfo.
  std::string Pem() const;
  std::string Der() const;

  // Whether signature < n and signature^e = input (mod n), by GMP: a witness that shares no code
  // with any engine.
  bool Recovers(ByteView signature, ByteView input) const;

  // Verifies a padded signature, by OpenSSL.
  bool Verifies(Algorithm algorithm, ByteView digest, ByteView signature) const;

 private:
  PublicKey() = default;

  std::shared_ptr<EVP_PKEY> key_;
  BigInt modulus_;
  uint64_t exponent_ = 0;
  std::vector<Algorithm> algorithms_;
  JwkLabels labels_;
};

// Reads one of a key's numbers by its OSSL_PKEY_PARAM name. Gives 0 if the key has no such number.
BigInt OpenSslNumber(const EVP_PKEY& key, const std::string& name);

// Prepares a context that is set up for signing or verifying to use `algorithm`.
bool SelectAlgorithm(EVP_PKEY_CTX& context, Algorithm algorithm);

}  // namespace rnsign
