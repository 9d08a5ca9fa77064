// The key that signs for a CA, in this process or on a server.
#pragma once

#include "client/client.h"
#include "core/keys/public_key.h"

namespace rnsign::issue {

struct CaSigner {
  // Holds `options` to the key that they name now.
  static absl::StatusOr<CaSigner> Open(Client& client, SignOptions options);

  // One signature, which it verifies.
  absl::StatusOr<std::string> Sign(std::string_view body) const;

  Client& client;
  SignOptions options;
  PublicKey key;
};

}  // namespace rnsign::issue
