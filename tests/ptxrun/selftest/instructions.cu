// Kernels that are right, each beside the answer that the host works out.
#include <algorithm>

#include "tests/ptxrun/selftest/words.h"

namespace ptxrun::selftest {
namespace {

__host__ __device__ uint64_t Input(uint64_t i) { return (i + 1) * 0x9e3779b97f4a7c15 ^ i << 61; }

// Gives thread i the word Input(i), and expects it to leave `expected(i)` there.
template <class Expected>
void Expect(Kernel kernel, const Expected& expected, uint32_t threads = kThreads) {
  std::vector<uint64_t> host(threads);
  for (uint32_t i = 0; i < threads; ++i) host[i] = Input(i);
  uint64_t* words = NewWords(threads);
  const size_t bytes = threads * sizeof *words;
  CHECK(cudaMemcpy(words, host.data(), bytes, cudaMemcpyHostToDevice) == cudaSuccess);
  kernel<<<1, threads>>>(words);
  CHECK(cudaMemcpy(host.data(), words, bytes, cudaMemcpyDeviceToHost) == cudaSuccess);
  for (uint32_t i = 0; i < threads; ++i) CHECK(host[i] == expected(i));
}

template <class T>
__host__ __device__ uint64_t Mix(uint64_t x) {
  const T a = static_cast<T>(x), b = static_cast<T>(x >> 23) | 2;
  const auto n = static_cast<int>(x >> 40 & 7);
  const uint64_t terms[] = {uint64_t(a / b),           uint64_t(a % b),
                            uint64_t(a >> n),          uint64_t(a) << n,
                            uint64_t(a < b ? a : b),   uint64_t(a >= b),
                            uint64_t(a) * uint64_t(b), uint64_t(T(~a ^ (b >> 3 & 31)))};
  for (const uint64_t term : terms) x = x * 1000003 - term;
  return x;
}

__host__ __device__ uint64_t MixAll(uint64_t x) {
  x = Mix<int8_t>(Mix<int16_t>(Mix<int32_t>(Mix<int64_t>(x))));
  return Mix<uint8_t>(Mix<uint16_t>(Mix<uint32_t>(Mix<uint64_t>(x))));
}

__global__ void Integers(uint64_t* w) { w[threadIdx.x] = MixAll(w[threadIdx.x]); }

__global__ void Intrinsics(uint64_t* w) {
  const uint64_t x = w[threadIdx.x];
  const uint32_t low = x, high = x >> 32;
  w[threadIdx.x] = __umul64hi(x, x) + __popcll(x) + __clz(static_cast<int>(low >> 9)) +
                   __byte_perm(low, high, 0x4321) + __funnelshift_l(low, high, low) +
                   __mulhi(static_cast<int>(low), static_cast<int>(high));
}

uint64_t IntrinsicsOf(uint32_t i) {
  const uint64_t x = Input(i);
  return uint64_t(static_cast<unsigned __int128>(x) * x >> 64) + __builtin_popcountll(x) +
         __builtin_clz(uint32_t(x) >> 9) + uint32_t(x >> 8) + (x << x % 32 >> 32) +
         (int64_t{int32_t(x)} * int32_t(x >> 32) >> 32);
}

// The amounts are the threads' numbers, so half of them are 32 or more.
__global__ void Funnels(uint64_t* w) {
  const uint32_t low = w[threadIdx.x], high = w[threadIdx.x] >> 32, n = threadIdx.x;
  w[n] = __funnelshift_l(low, high, n) + 3ULL * __funnelshift_lc(low, high, n) +
         5ULL * __funnelshift_r(low, high, n) + 7ULL * __funnelshift_rc(low, high, n) +
         11ULL * min(low, high);
}

uint64_t FunnelsOf(uint32_t i) {
  const uint64_t x = Input(i);
  const uint32_t wrapped = i % 32, clamped = std::min(i, 32U);
  return (x << wrapped >> 32) + 3 * (x << clamped >> 32) + 5ULL * uint32_t(x >> wrapped) +
         7ULL * uint32_t(x >> clamped) + 11 * std::min(x & UINT32_MAX, x >> 32);
}

// A table is the function's value for 0xf0, 0xcc and 0xaa.
__global__ void Tables(uint64_t* w) {
  const uint32_t a = w[threadIdx.x], b = w[threadIdx.x] >> 32, c = w[threadIdx.x] >> 13;
  uint32_t low = 0, high = 0;
  asm("lop3.b32 %0, %1, %2, %3, 0xca;" : "=r"(low) : "r"(a), "r"(b), "r"(c));
  asm("lop3.b32 %0, %1, %2, %3, 0x1a;" : "=r"(high) : "r"(a), "r"(b), "r"(c));
  w[threadIdx.x] = uint64_t{high} << 32 | low;
}

uint64_t TablesOf(uint32_t i) {
  const uint32_t a = Input(i), b = Input(i) >> 32, c = Input(i) >> 13;
  return uint64_t{((a & b) | c) ^ a} << 32 | (a & b) | (~a & c);
}

// Subtracts Input(7), and adds the product of the halves, with the borrow and the carry.
__global__ void Chains(uint64_t* w) {
  uint32_t low = w[threadIdx.x], high = w[threadIdx.x] >> 32, top = 0;
  asm("{ .reg .u32 a, b; mov.u32 a, %0; mov.u32 b, %1;"
      "sub.cc.u32 %0, %0, %3; subc.cc.u32 %1, %1, %4; subc.u32 %2, %2, 0;"
      "mad.lo.cc.u32 %0, a, b, %0; madc.hi.cc.u32 %1, a, b, %1; addc.u32 %2, %2, 1; }"
      : "+r"(low), "+r"(high), "+r"(top)
      : "r"(uint32_t(Input(7))), "r"(uint32_t(Input(7) >> 32)));
  w[threadIdx.x] = (uint64_t{high} << 32 | low) + top;
}

uint64_t ChainsOf(uint32_t i) {
  const __int128 sum = __int128{Input(i)} - Input(7) + uint32_t(Input(i)) * (Input(i) >> 32);
  return uint64_t(sum) + uint64_t((sum >> 64) + 1);
}

__global__ void Shuffles(uint64_t* w) {
  const uint32_t i = threadIdx.x;
  uint64_t sum = __shfl_up_sync(~0U, i, 3, 8) + (__shfl_down_sync(~0U, i, 3, 8) << 8) +
                 (__shfl_xor_sync(~0U, i, 5) << 16) + (__shfl_sync(~0U, i, 6, 4) << 24);
  if (i % 2 == 0) sum += uint64_t{__ballot_sync(0x55555555, i % 4 == 0)} << 32;
  w[i] = sum + __any_sync(~0U, i == 40) + 2 * __all_sync(~0U, i != 40);
}

uint64_t ShufflesOf(uint32_t i) {
  return (i % 8 >= 3 ? i - 3 : i) + ((i % 8 < 5 ? i + 3 : i) << 8) + ((i ^ 5) << 16) +
         ((i / 4 * 4 + 2) << 24) + (i % 2 == 0 ? uint64_t{0x11111111} << 32 : 0) + (i < 32 ? 2 : 1);
}

__constant__ uint16_t table[4] = {2, 3, 5, 700};
__device__ int largest;

__global__ void Spaces(uint64_t* w) {
  __shared__ uint32_t total;
  __shared__ uint8_t bytes[kThreads];
  const uint32_t i = threadIdx.x;
  volatile uint32_t own[16];
  for (uint32_t k = 0; k < 16; ++k) own[k] = k * i;
  if (i == 0) total = 0;
  bytes[i] = i;
  __syncthreads();
  atomicAdd(&total, table[i % 4]);
  atomicMax(&largest, int(i) - 9);
  __syncthreads();
  w[i] = total + largest + own[i % 16] + bytes[i ^ 63];
}

uint64_t SpacesOf(uint32_t i) { return 16 * 710 + 54 + i % 16 * i + (i ^ 63); }

__global__ void NamedBarrier(uint64_t* w) {
  __shared__ uint64_t words[32];
  if (threadIdx.x >= 32) {
    words[threadIdx.x - 32] = w[threadIdx.x];
    __syncwarp();
    w[threadIdx.x] = words[threadIdx.x % 32 ^ 1];
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    w[threadIdx.x] = words[threadIdx.x ^ 1];
  }
}

// Every byte of A is -3, and column n of B is all 200 + n.
__global__ void SignedMma(uint64_t* w) {
  int d[4];
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32"
      " {%0, %1, %2, %3}, {%4, %4, %4, %4}, {%5, %5}, {%6, %6, %6, %6};"
      : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
      : "r"(0xfdfdfdfd), "r"((200 + threadIdx.x % 32 / 4) * 0x01010101), "r"(1));
  w[threadIdx.x] = 1 - d[3];
}

constexpr uint32_t kWideThreads = 512, kWideColumns = 96;

__host__ __device__ uint32_t ByteOfA(uint32_t row, uint32_t k) { return Input(32 * row + k) >> 56; }
__host__ __device__ uint32_t ByteOfB(uint32_t k, uint32_t n) { return Input(n << 16 | k) >> 56; }

#define FOUR(i) "+r"(d[i]), "+r"(d[(i) + 1]), "+r"(d[(i) + 2]), "+r"(d[(i) + 3])
#define SIXTEEN(i) FOUR(i), FOUR((i) + 4), FOUR((i) + 8), FOUR((i) + 12)

// Four warpgroups each multiply their own 64 rows by one B. A thread hashes its part of the
// product.
__global__ void __launch_bounds__(kWideThreads) WideWgmma(uint64_t* w) {
  __shared__ __align__(128) uint8_t b[kWideColumns / 8][2][8][16];
  const uint32_t i = threadIdx.x;
  for (uint32_t k = 0; i < kWideColumns && k < 32; ++k) {
    b[i / 8][k / 16][i % 8][k % 16] = ByteOfB(k, i);
  }
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  uint32_t a[4] = {}, d[kWideColumns / 2] = {};
  for (uint32_t byte = 0; byte < 16; ++byte) {
    const uint32_t r = byte / 4, row = i / 32 * 16 + i % 32 / 4 + r % 2 * 8;
    a[r] |= ByteOfA(row, i % 4 * 4 + r / 2 * 16 + byte % 4) << byte % 4 * 8;
  }
  const uint64_t descriptor = __cvta_generic_to_shared(b) >> 4 | 8ULL << 16 | 16ULL << 32;
  asm volatile(
      "wgmma.fence.sync.aligned;\n"
      "wgmma.mma_async.sync.aligned.m64n96k32.s32.u8.u8 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, "
      "%18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, "
      "%33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47}, "
      "{%48, %49, %50, %51}, %52, 1;\n"
      "wgmma.commit_group.sync.aligned;\n"
      "wgmma.wait_group.sync.aligned 0;"
      : SIXTEEN(0), SIXTEEN(16), SIXTEEN(32)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor)
      : "memory");
  uint64_t hash = 0;
  for (const uint32_t sum : d) hash = hash * 1000003 + sum;
  w[i] = hash;
}

uint64_t WideWgmmaOf(uint32_t i) {
  uint64_t hash = 0;
  for (uint32_t r = 0; r < kWideColumns / 2; ++r) {
    const uint32_t row = i / 32 * 16 + i % 32 / 4 + r % 4 / 2 * 8;
    const uint32_t column = r / 4 * 8 + i % 4 * 2 + r % 2;
    uint32_t sum = 0;
    for (uint32_t k = 0; k < 32; ++k) sum += ByteOfA(row, k) * ByteOfB(k, column);
    hash = hash * 1000003 + sum;
  }
  return hash;
}

}  // namespace

std::vector<Case> InstructionCases() {
  return {
      {"integers", [] { Expect(Integers, [](uint32_t i) { return MixAll(Input(i)); }); }},
      {"intrinsics", [] { Expect(Intrinsics, IntrinsicsOf); }},
      {"funnel shifts", [] { Expect(Funnels, FunnelsOf); }},
      {"logic by table", [] { Expect(Tables, TablesOf); }},
      {"carry chains", [] { Expect(Chains, ChainsOf); }},
      {"shuffles and votes", [] { Expect(Shuffles, ShufflesOf); }},
      {"state spaces and atomics", [] { Expect(Spaces, SpacesOf); }},
      {"named barrier",
       [] { Expect(NamedBarrier, [](uint32_t i) { return Input((i | 32) ^ 1); }); }},
      {"signed mma", [] { Expect(SignedMma, [](uint32_t i) { return 96 * (201 + i % 4 * 2); }); }},
      {"wide wgmma", [] { Expect(WideWgmma, WideWgmmaOf, kWideThreads); }},
  };
}

}  // namespace ptxrun::selftest
