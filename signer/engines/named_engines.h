// Checks that the engines, GPUs and kernel shapes that the options name can be used. There is no
// fallback.
#pragma once

#include <array>
#include <span>

#include "signer/engines/engine_instance.h"
#include "signer/options.h"

namespace rnsign {

inline constexpr std::string_view kAuto = "auto";

// The engine of each class of call. Needs: none is empty.
inline std::array<std::string_view, 3> EngineChoicesIn(const SignerOptions& options) {
  return {options.engine, options.latency_engine, options.small_batch_engine};
}

// All that can be said before a GPU is started.
absl::Status CheckNames(const SignerOptions& options);

// Whether the GPUs must be started before the next two checks.
bool NamesGpu(const SignerOptions& options, std::span<const EngineOffer> cpu_engines);

// Needs: the engines in service come first in `reports`.
absl::Status CheckNamedEngines(const SignerOptions& options, std::span<const EngineReport> reports);
// Each must be the one that gpu-tensor runs in, on every GPU that is in use.
absl::Status CheckNamedShapes(const SignerOptions& options,
                              std::span<EngineInstance* const> instances);

}  // namespace rnsign
