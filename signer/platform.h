// The engines and the clock that a signer works with. Tests supply their own.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/engine.h"
#include "signer/clock.h"

namespace rnsign {

struct Platform {
  std::vector<EngineOffer> cpu_engines;
  // Called at most once, and only if a GPU could be of use. See `cuda::OfferEngines`.
  std::function<std::vector<EngineOffer>(const std::vector<int>& gpus)> gpu_engines;
  std::shared_ptr<const Clock> clock = std::make_shared<Clock>();
  // An engine that was set aside is tested after this, and then at doubling intervals.
  Seconds first_retest{1};
};

// Needs, for these two: `CheckTensorShapes` passes.
Platform ThisMachine(const std::vector<std::string>& tensor_shapes = {});

// Every engine of this machine, or the reason why it cannot run. Starts the first GPU.
std::vector<EngineOffer> AllEngines(const std::vector<std::string>& tensor_shapes = {});

// Those of every engine, whether or not it can run here.
std::vector<std::string> EngineNames();

// Fails unless each names a shape of gpu-tensor, and no two are for one key size.
absl::Status CheckTensorShapes(const std::vector<std::string>& names);

// The cores that this process may use.
size_t AvailableCores();

}  // namespace rnsign
