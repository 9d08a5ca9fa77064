// How a key file is encrypted, and what trying a passphrase on it costs. All of this is public.
#pragma once

#include <openssl/x509.h>

#include <optional>
#include <string>
#include <vector>

#include "core/openssl.h"
#include "core/status.h"

namespace rnsign {

// The parameters of RFC 7914.
struct Scrypt {
  std::vector<uint8_t> salt;
  uint64_t n = 0, r = 0, p = 0;

  double Bytes() const;
  // Its time, in rounds that take about as long as an iteration of PBKDF2.
  double Rounds() const;
};

// PBES2 with PBKDF2 or scrypt, PBES1, or one of PKCS#12's own schemes.
struct EncryptionScheme {
  std::string derivation;  // For messages, as in "PBKDF2 with 2048 iterations".
  double rounds = 0;       // A double, as a file may claim more than any integer holds.
  std::optional<Scrypt> scrypt;
  Owned<PBE2PARAM, PBE2PARAM_free> pbes2;  // Null for the older schemes.
};

// Derives nothing. An error names the part of the scheme that is unknown or damaged.
absl::StatusOr<EncryptionScheme> ReadEncryptionScheme(const X509_ALGOR& algorithm);

// `name` is OpenSSL's, or an object identifier in dotted form.
absl::StatusOr<Owned<EVP_CIPHER, EVP_CIPHER_free>> FindCipher(const std::string& name);
std::string AlgorithmName(const X509_ALGOR& algorithm);

// Adds to `cause` how to encrypt the key afresh.
absl::Status NeedsConverting(std::string_view cause);

}  // namespace rnsign
