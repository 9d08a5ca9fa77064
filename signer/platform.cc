#include "signer/platform.h"

#include <sched.h>

#include <algorithm>

#include "cpu/engines.h"
#include "cuda/engines.h"

namespace rnsign {

Platform ThisMachine(const std::vector<std::string>& tensor_shapes) {
  const auto gpu_engines = [tensor_shapes](const std::vector<int>& gpus) {
    return cuda::OfferEngines(gpus, tensor_shapes);
  };
  return {.cpu_engines = cpu::OfferEngines(), .gpu_engines = gpu_engines};
}

std::vector<EngineOffer> AllEngines(const std::vector<std::string>& tensor_shapes) {
  std::vector<EngineOffer> offers = cuda::OfferEngines({0}, tensor_shapes);
  std::ranges::move(cpu::OfferEngines(), std::back_inserter(offers));
  return offers;
}

std::vector<std::string> EngineNames() {
  std::vector<std::string> names(cuda::kEngineNames.begin(), cuda::kEngineNames.end());
  for (const EngineOffer& offer : cpu::OfferEngines()) names.push_back(offer.name);
  return names;
}

absl::Status CheckTensorShapes(const std::vector<std::string>& names) {
  return cuda::CheckTensorShapes(names);
}

size_t AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::max(CPU_COUNT(&cores), 1) : 1;
}

}  // namespace rnsign
