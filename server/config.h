// All that rnsignd can be told, and the TOML file that tells it.
#pragma once

#include "program/key_settings.h"
#include "program/signer_settings.h"
#include "server/server.h"

namespace rnsign::server {

inline constexpr size_t kMaxQueue = size_t{1} << 30;

inline std::vector<std::string> GpuLossChoices() { return {kContinue, kFailLiveness, kExit}; }

struct Config {
  std::string file;  // Where it was read from, if anywhere.

  // A reload applies these, apart from `keys.reload_seconds`.
  KeySettings keys;
  std::vector<Grant> grants;

  // These need a restart.
  SignerOptions signer;
  ServerOptions server;
  std::string log_format = "text";
};

absl::StatusOr<Config> LoadConfig(const std::filesystem::path& path);

}  // namespace rnsign::server
