// Public keys as JSON Web Keys (RFC 7517).
#pragma once

#include <span>
#include <string>

#include "core/keys/certificate_chain.h"
#include "core/keys/public_key.h"

namespace rnsign {

// The SHA-256 thumbprint of RFC 7638, in base64url.
std::string Thumbprint(const PublicKey& key);

// It has an `alg` if there is exactly one algorithm, and an `x5c` if there are certificates.
std::string PublicJwk(const PublicKey& key, std::string_view kid,
                      std::span<const Algorithm> algorithms,
                      const CertificateChain& certificates = {});
// With the `kid`, `alg` and `use` that the key's own JWK had.
std::string LabelledJwk(const PublicKey& key);
std::string JwkSet(std::span<const std::string> jwks);

}  // namespace rnsign
