#include "cuda/engines.h"

#include <algorithm>
#include <future>
#include <numeric>

#ifdef RNSIGN_WITH_CUDA
#include "cuda/cuda_device.h"
#include "cuda/gpu_engine.h"
#endif

namespace rnsign::cuda {
namespace {

std::vector<EngineOffer> Refusals(const absl::Status& reason, int gpu) {
  std::vector<EngineOffer> offers;
  offers.reserve(kEngineNames.size());
  for (const std::string_view name : kEngineNames)
    offers.push_back({std::string(name), reason, gpu});
  return offers;
}

#ifdef RNSIGN_WITH_CUDA

int GpuCount() { return CudaDeviceCount(); }

std::vector<EngineOffer> OffersOn(int gpu, const std::vector<std::string>& shapes) {
  const auto device = OpenCudaDevice(gpu);
  if (!device.ok()) return Refusals(device.status(), gpu);
  const auto guarded = std::make_shared<GuardedDevice>(*device);
  std::vector<EngineOffer> offers;
  for (const Method& method : DeviceMethodsIn(shapes))
    offers.push_back({std::string(method.name), NewGpuEngine(guarded, method), gpu});
  return offers;
}

#else

int GpuCount() { return 0; }

std::vector<EngineOffer> OffersOn(int gpu, const std::vector<std::string>& /*shapes*/) {
  return Refusals(absl::FailedPreconditionError("built without CUDA"), gpu);
}

#endif

}  // namespace

std::vector<EngineOffer> OfferEngines(const std::vector<int>& gpus,
                                      const std::vector<std::string>& shapes) {
  std::vector<int> chosen = gpus;
  if (chosen.empty()) {
    chosen.resize(std::clamp(GpuCount(), 1, kMaxGpus));  // With none, GPU 0 gives the reason.
    std::iota(chosen.begin(), chosen.end(), 0);
  }
  std::vector<std::future<std::vector<EngineOffer>>> starting;
  starting.reserve(chosen.size());
  for (const int gpu : chosen)
    starting.push_back(std::async(std::launch::async, OffersOn, gpu, shapes));
  std::vector<EngineOffer> offers;
  for (auto& started : starting) std::ranges::move(started.get(), std::back_inserter(offers));
  return offers;
}

}  // namespace rnsign::cuda
