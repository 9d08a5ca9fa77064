// Two ways to look for leaks of a key. Each gives an exit status.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/engine.h"

namespace rnsign::testing {

inline constexpr int kSkipped = 77;

// Signs under Valgrind with the secrets marked undefined, so that it reports each branch and
// address that depends on them. `subject` is an engine, "blinding" or a control. An emulated engine
// gets only RSA-1024, unless `every_size`.
int CheckTaint(const std::string& subject, bool every_size);

// Times two classes of secrets in random order, and compares them as dudect does. No names mean
// every engine that can run. The control comes first, and must be caught.
int CheckTiming(double seconds, const std::vector<std::string>& names);

// Engines that sign correctly, and leak. "control-branch" multiplies only for the exponent's ones,
// with GMP's variable-time arithmetic. "control-address" reads a table at a secret index.
std::shared_ptr<Engine> NewControl(std::string_view name);

}  // namespace rnsign::testing
