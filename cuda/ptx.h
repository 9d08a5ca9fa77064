// PTX carry chains, each beside its host twin. A chain is always one statement, because the
// compiler cannot see the carry flag. Any operand may be secret.
#pragma once

#include <cstdint>

#include "core/portability.h"

namespace rnsign::cuda {

// Returns `word`. nvcc does not know the result, and leaves its uses in the loop around the call.
RNSIGN_DEVICE uint32_t Unhoistable(uint32_t word) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+r"(word));
#endif
  return word;
}

// A 96-bit sum of products.
struct Column {
  uint32_t low = 0, high = 0, top = 0;
};

// column += high:low
RNSIGN_DEVICE void Accumulate(Column& column, uint32_t high, uint32_t low) {
#ifdef __CUDA_ARCH__
  asm("{ .reg .u32 l;\n"
      "  add.cc.u32  l,  %0, %3;\n"
      "  addc.cc.u32 %1, %1, %4;\n"
      "  addc.u32    %2, %2, 0;\n"
      "  mov.u32     %0, l; }"
      : "+r"(column.low), "+r"(column.high), "+r"(column.top)
      : "r"(low), "r"(high));
#else
  const uint64_t addend = uint64_t{high} << 32 | low;
  const uint64_t sum = (uint64_t{column.high} << 32 | column.low) + addend;
  column = {static_cast<uint32_t>(sum), static_cast<uint32_t>(sum >> 32),
            column.top + uint32_t{sum < addend}};
#endif
}

// column += a * b
RNSIGN_DEVICE void MulAccumulate(Column& column, uint32_t a, uint32_t b) {
#ifdef __CUDA_ARCH__
  asm("{ .reg .u32 l;\n"
      "  mad.lo.cc.u32  l,  %3, %4, %0;\n"
      "  madc.hi.cc.u32 %1, %3, %4, %1;\n"
      "  addc.u32       %2, %2, 0;\n"
      "  mov.u32        %0, l; }"
      : "+r"(column.low), "+r"(column.high), "+r"(column.top)
      : "r"(a), "r"(b));
#else
  const uint64_t product = uint64_t{a} * b;
  Accumulate(column, static_cast<uint32_t>(product >> 32), static_cast<uint32_t>(product));
#endif
}

// Returns a * b + c, modulo 2^64. ptxas fuses this pair into one IMAD.WIDE, but splits `mad.wide`.
RNSIGN_DEVICE uint64_t MulAdd(uint32_t a, uint32_t b, uint64_t c = 0) {
#ifdef __CUDA_ARCH__
  uint64_t sum;
  asm("{ .reg .u32 l, h;\n"
      "  mov.b64       {l, h}, %3;\n"
      "  mad.lo.cc.u32 l, %1, %2, l;\n"
      "  madc.hi.u32   h, %1, %2, h;\n"
      "  mov.b64       %0, {l, h}; }"
      : "=l"(sum)
      : "r"(a), "r"(b), "l"(c));
  return sum;
#else
  return uint64_t{a} * b + c;
#endif
}

// word += addend. Returns the carry.
RNSIGN_DEVICE uint32_t AddWord(uint32_t& word, uint32_t addend) {
#ifdef __CUDA_ARCH__
  uint32_t carry;
  asm("add.cc.u32 %0, %0, %2;\n"
      "addc.u32   %1, 0, 0;"
      : "+r"(word), "=r"(carry)
      : "r"(addend));
  return carry;
#else
  word += addend;
  return uint32_t{word < addend};
#endif
}

// word -= subtrahend + borrow. Needs: borrow is 0 or 1. Returns the next borrow.
RNSIGN_DEVICE uint32_t SubtractWord(uint32_t& word, uint32_t subtrahend, uint32_t borrow) {
#ifdef __CUDA_ARCH__
  asm("{ .reg .u32 unused;\n"
      "  sub.cc.u32  unused, 0, %1;\n"
      "  subc.cc.u32 %0, %0, %2;\n"
      "  subc.u32    %1, 0, 0; }"
      : "+r"(word), "+r"(borrow)
      : "r"(subtrahend));
  return borrow & 1;
#else
  const uint64_t difference = uint64_t{word} - subtrahend - borrow;
  word = static_cast<uint32_t>(difference);
  return static_cast<uint32_t>(difference >> 63);
#endif
}

// Returns addend + (word << kBits), with the top bits of `filler` shifted in. It is written as the
// upper word of a 64-bit sum, because that is the one form that ptxas always makes a single LEA of.
// Others it splits in two, or gives to the multiplier, which is the busier unit.
template <uint32_t kBits>
RNSIGN_DEVICE uint32_t AddShifted(uint32_t addend, uint32_t word, uint32_t filler = 0) {
  static_assert(kBits > 0 && kBits < 32);
#ifdef __CUDA_ARCH__
  uint32_t sum;
  asm("{ .reg .u64 a, w;\n"
      "  .reg .u32 unused;\n"
      "  mov.b64 a, {0, %1};\n"
      "  mov.b64 w, {%3, %2};\n"
      "  shl.b64 w, w, %4;\n"
      "  add.u64 a, a, w;\n"
      "  mov.b64 {unused, %0}, a; }"
      : "=r"(sum)
      : "r"(addend), "r"(word), "r"(filler), "n"(kBits));
  return sum;
#else
  return addend + (word << kBits | filler >> (32 - kBits));
#endif
}

// `Select` as one instruction, which the compiler does not always find.
RNSIGN_DEVICE uint32_t SelectBits(uint32_t mask, uint32_t if_set, uint32_t if_clear) {
#ifdef __CUDA_ARCH__
  uint32_t chosen;
  asm("lop3.b32 %0, %1, %2, %3, 0xca;" : "=r"(chosen) : "r"(mask), "r"(if_set), "r"(if_clear));
  return chosen;
#else
  return (if_set & mask) | (if_clear & ~mask);
#endif
}

RNSIGN_DEVICE uint64_t JoinWords(uint32_t high, uint32_t low) {
#ifdef __CUDA_ARCH__
  uint64_t both;
  asm("mov.b64 %0, {%1, %2};" : "=l"(both) : "r"(low), "r"(high));
  return both;
#else
  return uint64_t{high} << 32 | low;
#endif
}

RNSIGN_DEVICE uint32_t SwapBytes(uint32_t word) {
#ifdef __CUDA_ARCH__
  return __byte_perm(word, 0, 0x0123);
#else
  return __builtin_bswap32(word);
#endif
}

}  // namespace rnsign::cuda
