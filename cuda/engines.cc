#include "cuda/engines.h"

#ifdef RNSIGN_WITH_CUDA
#include "cuda/cuda_device.h"
#include "cuda/gpu_engine.h"
#endif

namespace rnsign::cuda {

std::vector<EngineOffer> OfferEngines() {
  std::vector<EngineOffer> offers;
#ifdef RNSIGN_WITH_CUDA
  const auto device = OpenCudaDevice(0);
  const auto guarded = std::make_shared<GuardedDevice>(device.value_or(nullptr));
  for (const Method& method : DeviceMethods()) {
    offers.push_back(
        {std::string(method.name), device.ok() ? NewGpuEngine(guarded, method) : device.status()});
  }
#else
  for (const std::string_view name : kEngineNames) {
    offers.push_back({std::string(name), absl::FailedPreconditionError("built without CUDA")});
  }
#endif
  return offers;
}

}  // namespace rnsign::cuda
