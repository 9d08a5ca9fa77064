// The runtime's functions for devices and errors.
#include <utility>

#include "tests/ptxrun/runtime/machine.h"

using ptxrun::Call;
using ptxrun::CallAbout;
using ptxrun::CallOnGpu;
using ptxrun::Gpu;
using ptxrun::Machine;

namespace {

struct ErrorText {
  cudaError_t error;
  const char *name, *text;
};

ErrorText Describe(cudaError_t error) {
#define PTXRUN_ERROR(name, text) \
  ErrorText { name, #name, text }
  for (const ErrorText& known : {
           PTXRUN_ERROR(cudaSuccess, "no error"),
           PTXRUN_ERROR(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
           PTXRUN_ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument"),
           PTXRUN_ERROR(cudaErrorInvalidDevice, "invalid device ordinal"),
           PTXRUN_ERROR(cudaErrorInvalidDeviceFunction, "invalid device function"),
           PTXRUN_ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle"),
           PTXRUN_ERROR(cudaErrorInvalidValue, "invalid argument"),
           PTXRUN_ERROR(cudaErrorLaunchFailure, "unspecified launch failure"),
           PTXRUN_ERROR(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
           PTXRUN_ERROR(cudaErrorMemoryAllocation, "out of memory"),
           PTXRUN_ERROR(cudaErrorMisalignedAddress, "misaligned address"),
           PTXRUN_ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected"),
           PTXRUN_ERROR(cudaErrorNoKernelImageForDevice,
                        "no kernel image is available for execution on the device"),
           PTXRUN_ERROR(cudaErrorNotReady, "device not ready"),
           PTXRUN_ERROR(cudaErrorUnknown, "unknown error"),
       }) {
    if (known.error == error) return known;
  }
#undef PTXRUN_ERROR
  return {error, "unrecognized error code", "unrecognized error code"};
}

int Attribute(const Gpu& gpu, cudaDeviceAttr attribute) {
  const ptxrun::Card& card = gpu.card();
  const std::map<cudaDeviceAttr, int> values = {
      {cudaDevAttrComputeCapabilityMajor, card.capability / 10},
      {cudaDevAttrComputeCapabilityMinor, card.capability % 10},
      {cudaDevAttrMaxBlocksPerMultiprocessor, card.processor_blocks},
      {cudaDevAttrMaxGridDimX, INT32_MAX},
      {cudaDevAttrMaxRegistersPerMultiprocessor, ptxrun::kProcessorRegisters},
      {cudaDevAttrMaxSharedMemoryPerBlock, ptxrun::kDefaultSharedBytes},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, card.block_shared_bytes},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, card.processor_shared_bytes},
      {cudaDevAttrMaxThreadsPerBlock, ptxrun::kMaxBlockThreads},
      {cudaDevAttrMaxThreadsPerMultiProcessor, card.processor_threads},
      {cudaDevAttrMultiProcessorCount, gpu.processors()},
      {cudaDevAttrWarpSize, ptxrun::kLanes},
  };
  if (!values.contains(attribute)) ptxrun::Unsupported(ptxrun::Cat("cudaDeviceAttr ", attribute));
  return values.at(attribute);
}

cudaDeviceProp Properties(const Gpu& gpu) {
  const ptxrun::Card& card = gpu.card();
  cudaDeviceProp properties{};
  ptxrun::Cat("Modelled ", card.name).copy(properties.name, sizeof properties.name - 1);
  properties.major = card.capability / 10;
  properties.minor = card.capability % 10;
  properties.multiProcessorCount = gpu.processors();
  properties.totalGlobalMem = card.memory_bytes;
  properties.sharedMemPerBlock = ptxrun::kDefaultSharedBytes;
  properties.sharedMemPerBlockOptin = card.block_shared_bytes;
  properties.sharedMemPerMultiprocessor = card.processor_shared_bytes;
  properties.regsPerBlock = properties.regsPerMultiprocessor = ptxrun::kProcessorRegisters;
  properties.maxThreadsPerBlock = ptxrun::kMaxBlockThreads;
  properties.maxThreadsPerMultiProcessor = card.processor_threads;
  properties.maxBlocksPerMultiProcessor = card.processor_blocks;
  properties.warpSize = ptxrun::kLanes;
  return properties;
}

}  // namespace

cudaError_t cudaGetLastError() { return std::exchange(ptxrun::last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return ptxrun::last_error; }
const char* cudaGetErrorName(cudaError_t error) { return Describe(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return Describe(error).text; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 0;
  return Call([&](Machine& machine) {
    *count = static_cast<int>(machine.gpus.size());
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* device) {
  return Call([&](Machine&) {
    *device = ptxrun::current_gpu;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return CallAbout(device, [&](Gpu&) { ptxrun::current_gpu = device; });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return CallAbout(device, [&](Gpu& gpu) { *value = Attribute(gpu, attribute); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return CallAbout(device, [&](Gpu& gpu) { *properties = Properties(gpu); });
}

cudaError_t cudaDeviceSynchronize() {
  return CallOnGpu([](Gpu& gpu) { return gpu.FinishAll(); });
}
