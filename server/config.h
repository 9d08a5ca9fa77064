// All that rnsignd can be told, and the TOML file that tells it.
#pragma once

#include "program/signer_settings.h"
#include "server/server.h"

namespace rnsign::server {

inline constexpr size_t kMaxSeconds = 86'400;
inline constexpr size_t kMaxQueue = size_t{1} << 30;

inline std::vector<std::string> GpuLossChoices() { return {kContinue, kFailLiveness, kExit}; }

struct Config {
  std::string file;  // Where it was read from, if anywhere.

  // A reload applies these.
  std::string key_folder;
  KeyFileSettings key_files;
  KeyPolicies policies;
  std::vector<Grant> grants;

  // These need a restart.
  SignerOptions signer;
  ServerOptions server;
  std::string log_format = "text";
  size_t reload_seconds = 0;  // How often to look for changed files; 0 means never.
};

absl::StatusOr<Config> LoadConfig(const std::filesystem::path& path);

}  // namespace rnsign::server
