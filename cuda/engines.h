// The GPU engines of this machine.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "core/engine.h"
#include "cuda/tensor_shapes.h"

namespace rnsign::cuda {

inline constexpr std::string_view kJeljeliName = "gpu-jeljeli";
inline constexpr std::string_view kKawamuraName = "gpu-kawamura";
inline constexpr std::string_view kTensorName = "gpu-tensor";
inline constexpr std::array kEngineNames = {kJeljeliName, kKawamuraName, kTensorName};

inline constexpr int kMaxGpus = 16;

// Every GPU engine on each of those GPUs, or with the reason why it cannot run. An empty list means
// all of them. Starting CUDA can take a second. At the key sizes that one of `shapes` serves,
// gpu-tensor runs in that shape or not at all. Needs: `CheckTensorShapes` passes.
std::vector<EngineOffer> OfferEngines(const std::vector<int>& gpus,
                                      const std::vector<std::string>& shapes = {});

}  // namespace rnsign::cuda
