// rnsign-fuzz TARGET CORPUS [LIBFUZZER FLAGS]: adds the target's seeds to that folder, and fuzzes.
#include <algorithm>
#include <cstdint>
#include <fstream>
#include <iostream>

#include "tests/fuzz/targets.h"

namespace {

bool (*run_target)(std::string_view);

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  using rnsign::testing::FuzzTarget;
  const auto targets = rnsign::testing::FuzzTargets(RNSIGN_SOURCE_DIR "/tests/data");
  const auto target = std::ranges::find(targets, *argc < 3 ? "" : (*argv)[1], &FuzzTarget::name);
  if (target == targets.end()) {
    for (const FuzzTarget& each : targets) std::cout << each.name << '\n';
    std::exit(*argc == 1 ? 0 : 2);
  }
  run_target = target->run;
  if (const std::filesystem::path corpus = (*argv)[2]; create_directories(corpus)) {
    for (size_t i = 0; i < target->seeds.size(); ++i)
      std::ofstream(corpus / std::to_string(i), std::ios::binary) << target->seeds[i];
  }
  (*argv)[1] = (*argv)[0];
  --*argc;
  ++*argv;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  run_target({reinterpret_cast<const char*>(data), size});
  return 0;
}
