// Kernels that are wrong, each in a way that ptxrun must report.
#include "tests/ptxrun/selftest/words.h"

namespace ptxrun::selftest {
namespace {

template <Kernel kKernel>
void Launch() {
  kKernel<<<1, kThreads>>>(NewWords());
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

__global__ void Store(uint64_t* w) { w[threadIdx.x] = 1; }

template <bool kFreed>
void StoreForeign() {
  uint64_t* words = NewWords();
  CHECK((kFreed ? cudaFree(words) : cudaSetDevice(1)) == cudaSuccess);
  Store<<<1, kThreads>>>(words);
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

__shared__ volatile uint32_t scratch[kThreads];

__global__ void PastGlobal(uint64_t* w) { w[threadIdx.x + 1] = 0; }
__global__ void PastShared(uint64_t*) { scratch[threadIdx.x + 1] = 0; }
__global__ void Misaligned(uint64_t* w) { *reinterpret_cast<uint4*>(w + 1) = {}; }
__global__ void UnwrittenGlobal(uint64_t* w) { ++w[threadIdx.x]; }
__global__ void UnwrittenShared(uint64_t* w) { w[threadIdx.x] = scratch[threadIdx.x]; }
__global__ void Floats(uint64_t* w) {
  w[threadIdx.x] = static_cast<uint64_t>(static_cast<float>(threadIdx.x) * 0.5F);
}

template <uint32_t kArriving>
__global__ void SomeArrive(uint64_t*) {
  if (threadIdx.x < kArriving) __syncthreads();
}

__global__ void SplitShuffle(uint64_t* w) {
  if (threadIdx.x % 2 == 0) w[threadIdx.x] = __shfl_sync(~0U, threadIdx.x, 1);
  __syncthreads();
}

__global__ void ReadTooSoon(uint64_t* w) {
  scratch[threadIdx.x] = 0;
  w[threadIdx.x] = scratch[threadIdx.x ^ 1];
}

// Only warp 0 reads too late, and it runs first, so the answer would be right.
__global__ void WriteTooSoon(uint64_t* w) {
  scratch[threadIdx.x] = 0;
  __syncthreads();
  w[threadIdx.x] = scratch[63];
  if (threadIdx.x == 63) scratch[63] = 1;
}

}  // namespace

std::vector<Case> ReportCases() {
  return {
      {"past global memory", Launch<PastGlobal>, "out of bounds: global"},
      {"past shared memory", Launch<PastShared>, "out of bounds: shared"},
      {"freed memory", StoreForeign<true>, "a freed allocation"},
      {"another GPU's memory", StoreForeign<false>, "out of bounds: global"},
      {"misaligned store", Launch<Misaligned>, "misaligned"},
      {"unwritten global memory", Launch<UnwrittenGlobal>, "never-written global"},
      {"unwritten shared memory", Launch<UnwrittenShared>, "never-written shared"},
      {"a warp skips a barrier", Launch<SomeArrive<32>>, "barrier divergence"},
      {"a lane skips a barrier", Launch<SomeArrive<63>>, "divergence"},
      {"lanes skip a shuffle", Launch<SplitShuffle>, "divergence"},
      {"read after write", Launch<ReadTooSoon>, "race on shared"},
      {"write after read", Launch<WriteTooSoon>, "race on shared"},
      {"floating point", Launch<Floats>, "unsupported instruction cvt.rn.f32.u32"},
  };
}

}  // namespace ptxrun::selftest
