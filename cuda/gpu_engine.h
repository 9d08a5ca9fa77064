// The engine that runs one method on one device.
#pragma once

#include <memory>

#include "core/engine.h"
#include "cuda/method.h"

namespace rnsign::cuda {

// Each concurrent call to `Sign` gets a stream of its own.
absl::StatusOr<std::shared_ptr<Engine>> NewGpuEngine(std::shared_ptr<Device> device,
                                                     const Method& method);

}  // namespace rnsign::cuda
