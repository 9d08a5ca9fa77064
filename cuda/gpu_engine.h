// The engine that runs one method on one device.
#pragma once

#include <memory>

#include "core/engine.h"
#include "cuda/key_cache.h"
#include "cuda/method.h"

namespace rnsign::cuda {

// Up to five concurrent calls to `Sign` get a stream each.
absl::StatusOr<std::shared_ptr<Engine>> NewGpuEngine(std::shared_ptr<GuardedDevice> device,
                                                     const Method& method,
                                                     size_t cache_bytes = kKeyCacheBytes);

}  // namespace rnsign::cuda
