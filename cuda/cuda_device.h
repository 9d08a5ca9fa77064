// A real GPU.
#pragma once

#include <memory>

#include "cuda/device.h"

namespace rnsign::cuda {

int CudaDeviceCount();
absl::StatusOr<std::shared_ptr<Device>> OpenCudaDevice(int ordinal);

}  // namespace rnsign::cuda
