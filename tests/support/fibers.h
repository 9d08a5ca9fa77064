// Runs a kernel's own source on the host. Each GPU thread is a fiber, and fibers meet at barriers,
// shuffles and ballots. This supplies the functions that cuda/simt.h declares.
#pragma once

#include "cuda/device.h"

namespace rnsign::testing {

// Small, so that malloc reuses them. Valgrind needs them far apart to tell a switch from a call.
inline size_t fiber_stack_bytes = size_t{60} << 10;

// Aborts if the lanes of a warp, or the warps of a block, fail to meet.
void RunOnFibers(const cuda::Kernel& kernel, size_t blocks, const cuda::Launch& launch);

// For the twins of warp-wide instructions. Returns every lane's `value`, back to back.
const void* Exchange(const void* value, size_t bytes);

template <class T>
const T* FromEveryLane(const T& value) {
  return static_cast<const T*>(Exchange(&value, sizeof value));
}

size_t SharedMemorySize();

}  // namespace rnsign::testing
