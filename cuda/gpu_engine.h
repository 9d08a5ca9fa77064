// The engine that runs one method on one device.
#pragma once

#include <memory>

#include "core/engine.h"
#include "cuda/key_cache.h"
#include "cuda/method.h"

namespace rnsign::cuda {

// Each concurrent call to `Sign` gets a stream of its own.
absl::StatusOr<std::shared_ptr<Engine>> NewGpuEngine(std::shared_ptr<GuardedDevice> device,
                                                     const Method& method,
                                                     size_t cache_bytes = kKeyCacheBytes);

}  // namespace rnsign::cuda
