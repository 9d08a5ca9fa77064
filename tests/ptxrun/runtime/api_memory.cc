// The runtime's functions for allocating, copying and filling memory.
#include <algorithm>

#include "tests/ptxrun/runtime/machine.h"

namespace ptxrun {
namespace {

GlobalMemory& Memory() { return Machine::Get().memory; }

uint64_t Address(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

bool IsPageable(const void* pointer) {
  return !GlobalMemory::IsDevice(Address(pointer)) && !Memory().IsPinned(Address(pointer));
}

// Gives null data if the range leaves its allocation.
Bytes Find(const void* pointer, size_t size) {
  if (IsPageable(pointer)) return {static_cast<std::byte*>(const_cast<void*>(pointer)), nullptr};
  return size > GlobalMemory::kLargestAllocation ? Bytes{}
                                                 : Memory().Find(-1, Address(pointer), size);
}

void Copy(void* target, const void* source, size_t size) {
  const Bytes to = Find(target, size);
  const Bytes from = Find(source, size);
  if (!to.data || !from.data) Fail(Fault::kIllegalAddress, "memory was freed before its copy ran");
  std::memmove(to.data, from.data, size);
  if (to.written && from.written) {
    std::memmove(to.written, from.written, size);
  } else if (to.written) {
    std::memset(to.written, 1, size);
  } else if (from.written) {
    const size_t first = std::find(from.written, from.written + size, 0) - from.written;
    if (first < size)
      ReportUnwritten(Memory().Describe(Address(source) + first), "a copy to the host");
  }
}

cudaError_t EnqueueCopy(Gpu& gpu, void* target, const void* source, size_t size,
                        cudaMemcpyKind kind, cudaStream_t stream) {
  if (size == 0) return cudaSuccess;
  const bool to_device = GlobalMemory::IsDevice(Address(target));
  const bool from_device = GlobalMemory::IsDevice(Address(source));
  static_assert(cudaMemcpyHostToDevice == 1 && cudaMemcpyDeviceToHost == 2);
  if (kind != cudaMemcpyDefault && kind != 2 * from_device + to_device)
    return cudaErrorInvalidValue;
  if (!Find(target, size).data || !Find(source, size).data) return cudaErrorInvalidValue;
  gpu.Enqueue(stream, [=] { Copy(target, source, size); });
  // The caller may reuse pageable memory as soon as the call returns.
  return IsPageable(target) || IsPageable(source) ? gpu.Finish(stream) : cudaSuccess;
}

cudaError_t EnqueueFill(Gpu& gpu, void* target, int value, size_t size, cudaStream_t stream) {
  if (size == 0) return cudaSuccess;
  if (IsPageable(target) || !Find(target, size).data) return cudaErrorInvalidValue;
  gpu.Enqueue(stream, [=] {
    const Bytes bytes = Find(target, size);
    if (!bytes.data) Fail(Fault::kIllegalAddress, "memory was freed before its memset ran");
    std::memset(bytes.data, value, size);
    if (bytes.written) std::memset(bytes.written, 1, size);
  });
  return cudaSuccess;
}

// `allocate` gives the new memory.
template <class Allocate>
cudaError_t CallToAllocate(std::string_view kind, void** pointer, size_t size,
                           const Allocate& allocate) {
  return CallOnGpu([&](Gpu& gpu) {
    const bool fails =
        gpu.ShouldFail(Operation::kAllocate) || size > GlobalMemory::kLargestAllocation;
    gpu.Note("allocate", {{"memory", kind}, {"bytes", size}, {"failed", uint64_t{fails}}});
    if (fails) return cudaErrorMemoryAllocation;
    *pointer = size == 0 ? nullptr : allocate(gpu);
    return cudaSuccess;
  });
}

// Freeing waits for the whole GPU. `release` tells if there was such an allocation.
template <class Release>
cudaError_t CallToFree(std::string_view kind, const void* pointer, const Release& release) {
  return CallOnGpu([&](Gpu& gpu) {
    if (!pointer) return cudaSuccess;
    const bool fails = gpu.ShouldFail(Operation::kFree);
    gpu.Note("free", {{"memory", kind}, {"failed", uint64_t{fails}}});
    if (gpu.FinishAll() != cudaSuccess) return gpu.fault();
    if (fails) return cudaErrorUnknown;
    return release() ? cudaSuccess : cudaErrorInvalidValue;
  });
}

}  // namespace
}  // namespace ptxrun

using ptxrun::CallOnGpu;
using ptxrun::CallToAllocate;
using ptxrun::CallToFree;
using ptxrun::EnqueueCopy;
using ptxrun::EnqueueFill;
using ptxrun::GlobalMemory;
using ptxrun::Gpu;
using ptxrun::Memory;

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return CallOnGpu([&](Gpu& gpu) {
    *total_bytes = gpu.card().memory_bytes;
    *free_bytes = *total_bytes - Memory().BytesOn(gpu.ordinal());
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return CallToAllocate("device", pointer, size, [&](Gpu& gpu) {
    return std::bit_cast<void*>(Memory().Allocate(gpu.ordinal(), size));
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return CallToAllocate("pinned", pointer, size,
                        [&](Gpu&) { return Memory().AllocatePinned(size); });
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned /*flags*/) {
  return cudaMallocHost(pointer, size);
}

cudaError_t cudaFree(void* pointer) {
  return CallToFree("device", pointer, [&] { return Memory().Free(ptxrun::Address(pointer)); });
}

cudaError_t cudaFreeHost(void* pointer) {
  return CallToFree("pinned", pointer, [&] { return Memory().FreePinned(pointer); });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return CallOnGpu([&](Gpu& gpu) { return EnqueueCopy(gpu, target, source, size, kind, stream); },
                   stream);
}

cudaError_t cudaMemcpy(void* target, const void* source, size_t size, cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpyAsync(target, source, size, kind, nullptr);
  return error == cudaSuccess ? cudaStreamSynchronize(nullptr) : error;
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t size, cudaStream_t stream) {
  return CallOnGpu([&](Gpu& gpu) { return EnqueueFill(gpu, target, value, size, stream); }, stream);
}

// On device memory it does not wait.
cudaError_t cudaMemset(void* target, int value, size_t size) {
  const cudaError_t error = cudaMemsetAsync(target, value, size, nullptr);
  if (error != cudaSuccess || GlobalMemory::IsDevice(ptxrun::Address(target))) return error;
  return cudaStreamSynchronize(nullptr);
}
