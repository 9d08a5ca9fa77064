// A blind key's public key as Privacy Pass publishes it (RFC 9578, section 6.5).
#pragma once

#include <string>

#include "core/keys/public_key.h"

namespace rnsign {

// Finished tokens verify under this algorithm.
inline constexpr Algorithm kTokenAlgorithm = Algorithm::kPs384;
// The only size for which RFC 9578 defines a type of token.
inline constexpr size_t kTokenKeyBits = 2048;

// A DER SubjectPublicKeyInfo that is marked for `kTokenAlgorithm`. Its SHA-256 hash is the
// `token_key_id`. Fails if the key's own PSS parameters forbid that algorithm.
absl::StatusOr<std::string> TokenKey(const PublicKey& key);

}  // namespace rnsign
