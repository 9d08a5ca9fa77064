// The key that signs tokens, and the header that names it.
#pragma once

#include "cli/kid.h"
#include "client/client.h"

namespace rnsign::cli {

struct TokenHeaderFlags {
  KidChoice kid;
  std::string type = "JWT";
  bool with_certificates = false;
};

struct TokenSigningKey {
  // Asks for the version that `options` names. Without `kid`, the key has the one that it
  // publishes.
  static absl::StatusOr<TokenSigningKey> Fetch(Client& client, const SignOptions& options,
                                               const TokenHeaderFlags& flags,
                                               const std::optional<std::string>& kid);

  // They hold to this key, so that no signature of another is delivered.
  SignOptions options;
  PublicKey public_key;
  std::string header;  // In base64url.
};

}  // namespace rnsign::cli
