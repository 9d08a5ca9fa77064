// The public keys in requests and certificates, and the signatures that they verify.
#pragma once

#include <string>
#include <string_view>

#include "core/algorithm.h"
#include "core/status.h"

namespace rnsign::x509 {

enum class KeyKind : uint8_t { kRsa, kRsaPss, kEc, kEd25519 };

// Views of a SubjectPublicKeyInfo.
struct SubjectKey {
  static absl::StatusOr<SubjectKey> Read(std::string_view der);

  bool is_rsa() const { return kind == KeyKind::kRsa || kind == KeyKind::kRsaPss; }
  // Explains why common clients could not use a certificate for it.
  absl::Status CheckForClients() const;
  // For a key that comes with no signature, which would have shown this.
  absl::Status CheckPoint() const;
  // Method 1 of RFC 5280, section 4.2.1.2.
  std::string Id() const;

  KeyKind kind = KeyKind::kRsa;
  size_t bits = 0;
  std::string_view material;           // The content of its BIT STRING.
  std::string_view modulus, exponent;  // Of an RSA key.
  const char* curve = nullptr;         // Of an elliptic one.
};

// The SubjectPublicKeyInfo around the RSAPublicKey of PKCS#1.
std::string WriteRsaKey(std::string_view material);

// The three parts of a request or a certificate.
struct Signed {
  std::string_view body;       // Whole DER, as is the next.
  std::string_view algorithm;  // The AlgorithmIdentifier.
  std::string_view signature;
};

// Gives the hash that was signed. For Ed25519 that is SHA-512.
absl::StatusOr<Hash> Verify(const Signed& object, const SubjectKey& key);

// Whether it is SHA-256, SHA-384 or SHA-512 with RSA or ECDSA, or Ed25519. For PSS, the mask must
// have the same hash and the salt its length. Go verifies no others.
bool IsCommonAlgorithm(std::string_view identifier);

// The AlgorithmIdentifier of a signature that rnsign makes.
std::string Identifier(Algorithm algorithm);

}  // namespace rnsign::x509
