// The runtime's functions for kernels, with the private ones that nvcc's host code calls.
#include "tests/ptxrun/runtime/machine.h"

using ptxrun::Function;
using ptxrun::Gpu;
using ptxrun::Machine;

namespace {

// The part of a launch that is written between <<< and >>>.
struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};

thread_local std::vector<Configuration> configurations;

// Runs `body(gpu, function)` as a runtime call.
template <class Body>
cudaError_t CallOnFunction(const void* stub, const Body& body, cudaStream_t stream = nullptr) {
  const auto load = [&](Gpu& gpu) -> cudaError_t {
    const auto& names = Machine::Get().kernel_names;
    if (!names.contains(stub)) return cudaErrorInvalidDeviceFunction;
    Function* function = gpu.Load(names.at(stub));
    return function ? body(gpu, *function) : cudaErrorNoKernelImageForDevice;
  };
  return ptxrun::CallOnGpu(load, stream);
}

}  // namespace

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  return CallOnFunction(stub, [&](Gpu& gpu, Function& function) {
    *attributes = {};
    attributes->sharedSizeBytes = function.kernel.static_shared_bytes;
    attributes->localSizeBytes = function.kernel.local_bytes;
    attributes->maxThreadsPerBlock = static_cast<int>(function.kernel.entry->max_threads);
    attributes->numRegs = function.registers;
    attributes->ptxVersion = gpu.ptx_version();
    attributes->binaryVersion = gpu.card().capability;
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(function.max_dynamic_shared_bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
    ptxrun::Unsupported(ptxrun::Cat("cudaFuncAttribute ", attribute));
  }
  return CallOnFunction(stub, [&](Gpu& gpu, Function& function) {
    const int fixed = static_cast<int>(function.kernel.static_shared_bytes);
    if (value < 0 || value > gpu.card().block_shared_bytes - fixed) return cudaErrorInvalidValue;
    function.max_dynamic_shared_bytes = value;
    return cudaSuccess;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub,
                                                          int threads, size_t shared_bytes) {
  return CallOnFunction(stub, [&](Gpu& gpu, Function& function) {
    if (threads <= 0) return cudaErrorInvalidValue;
    *blocks = gpu.ResidentBlocks(function, threads, shared_bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const auto launch = [&](Gpu& gpu, Function& function) {
    return gpu.Launch(function, grid, block, arguments, shared_bytes, stream);
  };
  return CallOnFunction(stub, launch, stream);
}

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose these names.
extern "C" {

// The fat binary is ignored, as extract.sh has written out its PTX.
void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}
char __cudaInitModule(void**) { return 1; }

void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, int, uint3*, uint3*,
                            dim3*, dim3*, int*) {
  const std::scoped_lock lock(Machine::Get().mutex);
  Machine::Get().kernel_names[stub] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  const Configuration& last = configurations.back();
  *grid = last.grid;
  *block = last.block;
  *shared_bytes = last.shared_bytes;
  *stream = last.stream;
  configurations.pop_back();
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(stub));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
