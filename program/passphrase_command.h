// A program that prints a passphrase, so that a cloud KMS, a TPM or the like can guard the keys.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/secret.h"
#include "core/status.h"

namespace rnsign {

struct PassphraseCommand {
  static constexpr size_t kMaxSeconds = 600;
  static constexpr size_t kMaxOutputBytes = size_t{64} << 10;

  // Runs it with no shell, terminal or input, and gives the first line of its output. Whatever it
  // has started is killed if it takes too long. No error holds any of that output.
  absl::StatusOr<SecretBytes> Run() const;

  std::vector<std::string> words;  // The program, which is sought on the PATH, and its arguments.
  std::filesystem::path folder;    // Where it runs; empty means here.
  size_t timeout_seconds = 10;
};

}  // namespace rnsign
