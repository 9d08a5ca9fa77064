// Somewhere for a benchmark's files.
#pragma once

#include <absl/cleanup/cleanup.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "core/status.h"

namespace rnsign::bench {

// Calls `run` with a new folder as the current one, and then removes that.
template <class Run>
auto InTemporaryFolder(const Run& run) -> decltype(run()) {
  namespace fs = std::filesystem;
  std::error_code error;
  std::string folder = fs::absolute(fs::temp_directory_path(error) / "rnsign-bench-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr)
    return absl::ErrnoToStatus(errno, "cannot make a temporary folder");
  const absl::Cleanup remove = [&, home = fs::current_path()] {
    fs::current_path(home, error);
    fs::remove_all(folder, error);
  };
  fs::current_path(folder);
  return run();
}

}  // namespace rnsign::bench
