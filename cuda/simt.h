// All that a kernel knows of the threads around it. Compiled for the host, these functions are
// supplied by tests/support, which runs each thread as a fiber.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/portability.h"

namespace rnsign::cuda::simt {

inline constexpr uint32_t kWarpSize = 32;

// Every lane of the warp must reach `Shuffle` and `Ballot` together.
#ifdef __CUDACC__

RNSIGN_DEVICE uint32_t Thread() { return threadIdx.x; }
RNSIGN_DEVICE uint32_t Block() { return blockIdx.x; }
RNSIGN_DEVICE void SyncBlock() { __syncthreads(); }
RNSIGN_DEVICE uint32_t Shuffle(uint32_t value, uint32_t lane) {
  return __shfl_sync(~0U, value, static_cast<int>(lane));
}
RNSIGN_DEVICE uint32_t Ballot(bool vote) { return __ballot_sync(~0U, static_cast<int>(vote)); }
RNSIGN_DEVICE std::byte* SharedMemory() {
  extern __shared__ __align__(128) std::byte memory[];
  return memory;
}

#else

uint32_t Thread();
uint32_t Block();
void SyncBlock();
// Returns the `value` that `lane` passed.
uint32_t Shuffle(uint32_t value, uint32_t lane);
// Returns a bit for each lane's vote.
uint32_t Ballot(bool vote);
std::byte* SharedMemory();

#endif

RNSIGN_DEVICE uint32_t Lane() { return Thread() % kWarpSize; }

template <class Layout>
RNSIGN_DEVICE Layout& Shared() {
  return *reinterpret_cast<Layout*>(SharedMemory());
}

}  // namespace rnsign::cuda::simt
