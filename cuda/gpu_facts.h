// What a benchmark says of the GPU that it ran on.
#pragma once

#include <cstddef>
#include <string>

#include "core/status.h"

namespace rnsign::cuda {

// None of these identifies one card or one host.
struct GpuFacts {
  std::string name;
  std::string compute_capability;  // Such as "9.0".
  int multiprocessors = 0;
  size_t memory_bytes = 0;
  std::string driver;       // Such as "580.65.06", or "unknown".
  std::string driver_cuda;  // The latest CUDA that the driver supports.
};

// These take a CUDA device number.
absl::StatusOr<GpuFacts> DescribeGpu(int gpu);
// By all processes, and by the driver for them. Starts that GPU.
absl::StatusOr<size_t> DeviceBytesInUse(int gpu);

}  // namespace rnsign::cuda
