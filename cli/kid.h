// The `kid` that tokens and JWKs get, and the flags that choose it.
#pragma once

#include "cli/commands.h"
#include "signer/batch.h"

namespace rnsign::cli {

// For a value that goes into a token's header.
CLI::Validator HeaderText();

class KidChoice {
 public:
  // Needs: the command has --server.
  void AddFlags(CLI::App& command);

  // The thumbprint, unless a flag says otherwise. Warns if that leaves out a JWK's own `kid`.
  absl::StatusOr<std::string> OfKeyFile(const PublicKey& key) const;
  // The one that the server publishes, unless --kid says otherwise.
  absl::StatusOr<std::string> OfServerKey(const PublicKeyInfo& key) const;

 private:
  std::string given_;
  std::optional<bool> keep_;
};

}  // namespace rnsign::cli
