#include "signer/platform.h"

#include <sched.h>

#include <algorithm>

#include "cpu/engines.h"
#include "cuda/engines.h"

namespace rnsign {

Platform ThisMachine() {
  return {.cpu_engines = cpu::OfferEngines(),
          .gpu_engines = [](const std::vector<int>& gpus) { return cuda::OfferEngines(gpus); }};
}

std::vector<EngineOffer> AllEngines() {
  std::vector<EngineOffer> offers = cuda::OfferEngines({0});
  std::ranges::move(cpu::OfferEngines(), std::back_inserter(offers));
  return offers;
}

std::vector<std::string> EngineNames() {
  std::vector<std::string> names(cuda::kEngineNames.begin(), cuda::kEngineNames.end());
  for (const EngineOffer& offer : cpu::OfferEngines()) names.push_back(offer.name);
  return names;
}

size_t AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::max(CPU_COUNT(&cores), 1) : 1;
}

}  // namespace rnsign
