// What flags and the configuration file say about keys: to rnsignd, which serves them, and to the
// commands that change them.
#pragma once

#include "core/keys/key_file.h"
#include "program/passphrase_command.h"
#include "program/settings.h"
#include "signer/key_policy.h"

namespace rnsign {

inline constexpr size_t kMaxSeconds = 86'400;

struct KeyFileSettings {
  // Reads the passphrase file, or runs the command.
  absl::StatusOr<KeyFileOptions> Load() const;

  std::string passphrase_file;
  bool allow_weak_keys = false;
  PassphraseCommand passphrase_command;
};

struct KeySettings {
  void ReadFrom(Settings& file);

  std::string folder;
  KeyFileSettings files;
  KeyPolicies policies;
  size_t reload_seconds = 0;  // How often a server looks for changed files; 0 means never.
};

}  // namespace rnsign
