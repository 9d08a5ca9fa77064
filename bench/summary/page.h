// The page that scripts/device-report.sh ends with.
#pragma once

#include <filesystem>
#include <string>

#include "core/status.h"

namespace rnsign::bench {

struct Page {
  std::string text;  // It has no secret, folder name or host name.
  // The GPU signed, and no step failed or was cut off. A missed target is not a failure.
  bool passed = false;
};

// Reads only that folder, so it works on any machine and with a GPU that has hung.
absl::StatusOr<Page> Summarise(const std::filesystem::path& folder);

}  // namespace rnsign::bench
