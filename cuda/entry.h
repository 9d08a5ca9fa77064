// Makes a kernel's body launchable on a GPU.
#pragma once

#include "cuda/layout.h"

namespace rnsign::cuda {

template <class Body>
__global__ void __launch_bounds__(Body::kThreads, Body::kMinBlocks) RunKernel(Launch launch) {
  Body::Run(launch);
}

template <class Body>
struct DeviceEntry {
  static constexpr auto kFunction = RunKernel<Body>;
};

}  // namespace rnsign::cuda
