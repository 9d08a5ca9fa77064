// The GPU engines of this machine.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "core/engine.h"

namespace rnsign::cuda {

inline constexpr std::string_view kJeljeliName = "gpu-jeljeli";
inline constexpr std::string_view kKawamuraName = "gpu-kawamura";
inline constexpr std::array kEngineNames = {kJeljeliName, kKawamuraName};

// Every GPU engine, on the first GPU, or with the reason why it cannot run. Starting CUDA can take
// a second.
std::vector<EngineOffer> OfferEngines();

}  // namespace rnsign::cuda
