// The list of CPU engines.
#pragma once

#include <vector>

#include "core/engine.h"
#include "cpu/cpu_features.h"
#include "cpu/multiplier.h"

namespace rnsign::cpu {

// Every CPU engine, whether or not it can run with `features`. Until costs have been measured,
// earlier ones are taken to be faster.
std::vector<EngineOffer> OfferEngines(const Features& features = HostFeatures());

// For work modulo n, of any size, that is no engine's own.
const Multiplier& FastestMultiplier(const Features& features = HostFeatures());

}  // namespace rnsign::cpu
