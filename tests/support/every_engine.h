// Registers one test for each engine: the CPU's, the IFMA engines on their portable twin, the GPU's
// on the host, and the GPU's on a device.
#pragma once

#include <memory>
#include <string>

#include "core/engine.h"

namespace rnsign::testing {

struct Subject {
  // An engine that is emulated or sanitized is far slower, so it gets less work.
  size_t Amount(size_t usual, size_t if_slow) const { return is_slow ? if_slow : usual; }

  std::string name;
  std::shared_ptr<Engine> engine;
  bool is_slow = false;
};

// Define one at namespace scope. The test is skipped, with the reason, where its engine cannot run.
struct OnEveryEngine {
  OnEveryEngine(const char* title, void (*test)(const Subject&)) noexcept;
};

}  // namespace rnsign::testing
