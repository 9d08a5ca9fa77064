// The code that a driver would give a card, out of the architectures that extract.sh found.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tests/ptxrun/runtime/card.h"

namespace ptxrun {

struct Code {
  // Has no files if nothing in `folder` runs on the card.
  static Code For(const Card& card, const std::filesystem::path& folder);

  int version = 0;  // 90 for sm_90a.
  std::vector<std::string> ptx_files;
  // For each kernel. Where the driver would compile the PTX itself, this is a guess.
  std::map<std::string, int> registers;
};

}  // namespace ptxrun
