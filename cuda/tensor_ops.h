// INT8 tensor-core instructions. A whole warp calls together. Their host twins need the other
// lanes' registers, so they are in tests/support, with those of simt.h.
//
// Both units multiply 16 rows of 32 bytes by a matrix of 32 rows, into 32-bit sums. With
// g = lane / 4 and q = lane % 4, a lane holds
//
//   of the left operand   bytes 4q to 4q + 3 of rows g and g + 8, and then bytes 16 + 4q onward
//   of each 8 columns     columns 2q and 2q + 1 of row g, and then of row g + 8
//
// The matrix lies in shared memory as tiles of 8 columns by 16 rows, a column to 16 bytes.
#pragma once

#include <cstdint>

#include "cuda/layout.h"
#include "cuda/simt.h"
#include "cuda/tensor_shapes.h"

namespace rnsign::cuda {

constexpr Architectures ArchitecturesOf(TensorUnit unit) {
  return unit == TensorUnit::kWgmma ? Architectures{90, 90} : Architectures{80};
}

// Whether this pass of the compiler can emit the unit's instructions.
template <TensorUnit kUnit>
inline constexpr bool kCanCompile =
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
    true;
#else
    __CUDA_ARCH__ >= 800 && kUnit == TensorUnit::kMma;
#endif

struct Fragment {
  uint32_t words[4];
};

inline constexpr uint32_t kTileBytes = 128;

// K-major with no swizzle: a tile between the two halves of the 32 rows, and two between groups of
// 8 columns. Addresses and strides count in units of 16 bytes. The offset is added within the low
// word, because a 64-bit sum costs five instructions for each wgmma.
// Needs: an address below 2^18, as it is for a block that is not part of a cluster.
RNSIGN_DEVICE uint64_t MatrixDescriptor(uint32_t shared_address, uint32_t offset) {
  const uint32_t low = (shared_address >> 4) + (offset >> 4 | (kTileBytes >> 4) << 16);
  return uint64_t{2 * kTileBytes >> 4} << 32 | low;
}

#ifdef __CUDACC__

RNSIGN_DEVICE uint32_t SharedAddress(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Loads four tiles, as the right operands of two `Mma`. Lane i gives the address of column i.
RNSIGN_DEVICE Fragment LoadTiles(uint32_t shared_address) {
  Fragment b;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(b.words[0]), "=r"(b.words[1]), "=r"(b.words[2]), "=r"(b.words[3])
               : "r"(shared_address));
  return b;
}

// d[0, 4) += a . (8 columns)
RNSIGN_DEVICE void Mma(uint32_t* d, const Fragment& a, uint32_t b_low, uint32_t b_high) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b_low),
        "r"(b_high));
}

// Inline assembly takes no arrays, so every sum is named.
// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define RNSIGN_8(c, i) c(d[i]), c(d[i + 1]), c(d[i + 2]), c(d[i + 3]), \
                       c(d[i + 4]), c(d[i + 5]), c(d[i + 6]), c(d[i + 7])
#define RNSIGN_SUMS_40(c) RNSIGN_8(c, 0), RNSIGN_8(c, 8), RNSIGN_8(c, 16), RNSIGN_8(c, 24), RNSIGN_8(c, 32)
#define RNSIGN_SUMS_56(c) RNSIGN_SUMS_40(c), RNSIGN_8(c, 40), RNSIGN_8(c, 48)
#define RNSIGN_SUMS_72(c) RNSIGN_SUMS_56(c), RNSIGN_8(c, 56), RNSIGN_8(c, 64)
#define RNSIGN_NAMES_40 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19," \
                        "%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39"
#define RNSIGN_NAMES_56 RNSIGN_NAMES_40 ",%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55"
#define RNSIGN_NAMES_72 RNSIGN_NAMES_56 ",%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66,%67,%68,%69,%70,%71"
#define RNSIGN_WGMMA_AS(constraint, keep, sums, columns, operands)                         \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, " keep ", 0;\n"                             \
               "  wgmma.mma_async.sync.aligned.m64n" columns "k32.s32.u8.u8"               \
               "  {" RNSIGN_NAMES_##sums "}, " operands ", p; }"                           \
               : RNSIGN_SUMS_##sums(constraint)                                            \
               : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "l"(descriptor))
#define RNSIGN_WGMMA(sums, columns, operands)                        \
  if constexpr (kSums == sums) {                                     \
    if (accumulate) RNSIGN_WGMMA_AS("+r", "1", sums, columns, operands); \
    else RNSIGN_WGMMA_AS("=r", "0", sums, columns, operands);        \
  }
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

// d = a . (2 kSums columns), plus d if `accumulate`. Four neighbouring warps call together, between
// `BeginWgmma` and `EndWgmma`.
template <uint32_t kSums>
RNSIGN_DEVICE void Wgmma(uint32_t (&d)[kSums], const Fragment& a, uint64_t descriptor,
                         bool accumulate) {
  static_assert(kSums == 40 || kSums == 56 || kSums == 72);
  // NOLINTBEGIN(bugprone-branch-clone): clang-tidy does not compare assembly.
  RNSIGN_WGMMA(40, "80", "{%40,%41,%42,%43}, %44")
  RNSIGN_WGMMA(56, "112", "{%56,%57,%58,%59}, %60")
  RNSIGN_WGMMA(72, "144", "{%72,%73,%74,%75}, %76")
  // NOLINTEND(bugprone-branch-clone)
}

// The compiler does not know that wgmma is asynchronous. This keeps it from moving the registers'
// other uses into the span in which they are the tensor core's.
template <uint32_t kCount>
RNSIGN_DEVICE void PinRegisters(uint32_t (&words)[kCount]) {
  RNSIGN_UNROLL
  for (uint32_t& word : words) asm volatile("" : "+r"(word));
}

template <uint32_t kSteps>
RNSIGN_DEVICE void BeginWgmma(Fragment (&operands)[kSteps]) {
  RNSIGN_UNROLL
  for (Fragment& a : operands) PinRegisters(a.words);
  asm volatile("wgmma.fence.sync.aligned;");
}

template <uint32_t kSums>
RNSIGN_DEVICE void EndWgmma(uint32_t (&d)[kSums]) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  PinRegisters(d);
}

// Lets wgmma see what this thread has stored in shared memory. A barrier must follow.
RNSIGN_DEVICE void PublishToWgmma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

#else

inline uint32_t SharedAddress(const void* pointer) {
  return static_cast<uint32_t>(static_cast<const std::byte*>(pointer) - simt::SharedMemory());
}

Fragment LoadTiles(uint32_t shared_address);
void Mma(uint32_t* d, const Fragment& a, uint32_t b_low, uint32_t b_high);
void Wgmma(uint32_t* d, uint32_t sums, const Fragment& a, uint64_t descriptor, bool accumulate);

template <uint32_t kSums>
void Wgmma(uint32_t (&d)[kSums], const Fragment& a, uint64_t descriptor, bool accumulate) {
  Wgmma(d, kSums, a, descriptor, accumulate);
}

template <uint32_t kSteps>
void BeginWgmma(Fragment (& /*operands*/)[kSteps]) {}
template <uint32_t kSums>
void EndWgmma(uint32_t (& /*d*/)[kSums]) {}
inline void PublishToWgmma() {}

#endif

}  // namespace rnsign::cuda
