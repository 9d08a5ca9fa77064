// The summary's figures, each beside its target.
#pragma once

#include <string>

#include "bench/summary/steps.h"

namespace rnsign::bench {

// With commas between the thousands, and two decimals if it is below 100.
std::string Readable(double figure);

// `gpu` is that member of a report, and may be null.
std::string FiguresSection(const Steps& steps, const Row& gpu);

}  // namespace rnsign::bench
