// Choosing without branching. A mask is a word of all ones (true) or all zeros (false).
#pragma once

#include <concepts>
#include <cstddef>

#include "core/portability.h"

// No program defines this but the test that runs under Valgrind, which then checks the very object
// code that is released.
extern "C" [[gnu::weak]] void rnsign_on_declassify(const void* data, size_t bytes);

namespace rnsign {

// Hides a value from the optimiser, which would otherwise turn masks back into branches.
template <std::unsigned_integral Word>
RNSIGN_HOST_DEVICE Word ValueBarrier(Word value) {
  asm("" : "+r"(value));
  return value;
}

// Needs: `bit` is 0 or 1.
template <std::unsigned_integral Word>
RNSIGN_HOST_DEVICE Word MaskFromBit(Word bit) {
  return ValueBarrier(Word{0} - bit);
}

template <std::unsigned_integral Word>
RNSIGN_HOST_DEVICE Word MaskIfEqual(Word a, Word b) {
  const Word difference = a ^ b;
  return MaskFromBit<Word>((~difference & (difference - 1)) >> (8 * sizeof(Word) - 1));
}

template <std::unsigned_integral Word>
RNSIGN_HOST_DEVICE Word Select(Word mask, Word if_set, Word if_clear) {
  return (if_set & mask) | (if_clear & ~mask);
}

// These mark the places where something computed from secrets becomes public on purpose.
inline void Declassify(const void* data, size_t bytes) {
  if (rnsign_on_declassify != nullptr) rnsign_on_declassify(data, bytes);
}

template <std::unsigned_integral Word>
RNSIGN_HOST_DEVICE bool Declassify(Word mask) {
#ifndef __CUDA_ARCH__
  Declassify(&mask, sizeof mask);
#endif
  return ValueBarrier(mask) != 0;
}

}  // namespace rnsign
