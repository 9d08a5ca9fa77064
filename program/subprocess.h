// Runs another program whose output is secret.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "core/secret.h"
#include "core/status.h"

namespace rnsign {

struct Finished {
  std::string failure;  // Empty if it succeeded; otherwise as in "ended with status 2".
  SecretBytes output;   // Secret.
  SecretBytes errors;   // Secret. The end of its standard error.
};

// The program gets a session of its own, no input, and the usual handling of signals. It is killed
// with all that it has started if it passes either limit, and by itself if this process ends. The
// result is an error only if it could not be started. An empty `folder` means this one.
absl::StatusOr<Finished> RunProgram(const std::vector<std::string>& words,
                                    const std::filesystem::path& folder,
                                    std::chrono::seconds time_limit, size_t max_output_bytes);

}  // namespace rnsign
