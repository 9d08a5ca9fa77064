// The summary's comparison of gpu-tensor's shapes.
#pragma once

#include <string>

#include "bench/summary/steps.h"

namespace rnsign::bench {

// Ends with the setting that would be faster, if there is one. Empty if no shape was tried.
std::string ShapesSection(const Steps& steps);

}  // namespace rnsign::bench
