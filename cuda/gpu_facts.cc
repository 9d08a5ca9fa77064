#include "cuda/gpu_facts.h"

#ifdef RNSIGN_WITH_CUDA
#include <cuda_runtime_api.h>

#include <fstream>
#include <string_view>
#endif

namespace rnsign::cuda {

#ifdef RNSIGN_WITH_CUDA

namespace {

absl::Status Answered(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Or Thrust would later take it for its own.
  return absl::FailedPreconditionError(absl::StrCat("CUDA: ", cudaGetErrorString(error)));
}

// CUDA has no call for it, but the driver's library has it in its file name.
std::string LoadedDriverVersion() {
  constexpr std::string_view kLibrary = "/libcuda.so.";
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    const size_t at = line.rfind(kLibrary);
    if (at == std::string::npos) continue;
    std::string version = line.substr(at + kLibrary.size());
    if (version.find('.') > 1 && version.find('.') != std::string::npos) return version;
  }
  return "unknown";
}

}  // namespace

absl::StatusOr<GpuFacts> DescribeGpu(int gpu) {
  cudaDeviceProp card{};
  int version = 0;
  RNSIGN_TRY(Answered(cudaGetDeviceProperties(&card, gpu)));
  RNSIGN_TRY(Answered(cudaDriverGetVersion(&version)));
  return GpuFacts{.name = card.name,
                  .compute_capability = absl::StrCat(card.major, ".", card.minor),
                  .multiprocessors = card.multiProcessorCount,
                  .memory_bytes = card.totalGlobalMem,
                  .driver = LoadedDriverVersion(),
                  .driver_cuda = absl::StrCat(version / 1000, ".", version % 1000 / 10)};
}

absl::StatusOr<size_t> DeviceBytesInUse(int gpu) {
  size_t unused = 0;
  size_t total = 0;
  RNSIGN_TRY(Answered(cudaSetDevice(gpu)));
  RNSIGN_TRY(Answered(cudaMemGetInfo(&unused, &total)));
  return total - unused;
}

#else

absl::StatusOr<GpuFacts> DescribeGpu(int /*gpu*/) {
  return absl::FailedPreconditionError("built without CUDA");
}

absl::StatusOr<size_t> DeviceBytesInUse(int gpu) { return DescribeGpu(gpu).status(); }

#endif

}  // namespace rnsign::cuda
