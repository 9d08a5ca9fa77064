// Montgomery multiplication of several numbers at once, each in its own lanes of a vector.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/bytes.h"

namespace rnsign::cpu {

// A number has digits of `digit_bits` bits in 64-bit words, least significant first. Digit i of
// lane l is word i * lanes + l. Every array is aligned to 64 bytes, and padded with zeros to
// `LaneMultiplier::padded_words`. A multiplier may leave bits above a digit in its results, which
// count for nothing, if it ignores them in its operands.
//
// Each lane has its own odd modulus m, and R = 2^(digit_bits * digits).
//
// A reduction divides by R in steps of F = 2^(digit_bits * digit_multiple). Every step but the last
// is a fold: t / F = floor(t / F) + (t mod F) * (1 / F) modulo m, so no quotient has to be waited
// for. The last step is Montgomery's, which brings the length back to that of m.
struct LaneModuli {
  const uint64_t* words;
  const uint64_t* folds;             // 1 / F mod m
  const uint64_t* negated_inverses;  // -1 / m mod 2^digit_bits
  size_t digits;                     // A multiple of `digit_multiple`.
  uint64_t* work;                    // Room for `work_numbers`. It is left holding secrets.
};

// The fewest digits that make R >= 16m.
constexpr size_t DigitsFor(size_t modulus_bits, size_t digit_bits, size_t digit_multiple) {
  return RoundUp(CeilDiv(modulus_bits + 4, digit_bits), digit_multiple);
}

// Nothing is subtracted at the end: a result is below ab / R + 2m. So with R >= 16m, numbers below
// 4m give one below 3m. A result may replace an operand.
// Needs: ab / R + 2m <= R, and a < R / 2 to square it.
// Secret: all numbers, moduli and indices. Only the lengths affect branches or addresses.
struct LaneMultiplier {
  size_t Digits(size_t modulus_bits) const {
    return DigitsFor(modulus_bits, digit_bits, digit_multiple);
  }

  size_t lanes;
  size_t digit_bits;
  size_t digit_multiple;
  size_t work_numbers;
  size_t (*padded_words)(size_t digits);
  uint32_t (*window_bits)(size_t digits);

  void (*multiply)(uint64_t* r, const uint64_t* a, const uint64_t* b, const LaneModuli& m);
  void (*square)(uint64_t* r, const uint64_t* a, const LaneModuli& m);

  // A table has 16 or 32 entries, and `digits_per_word` of them take the room of a number.
  size_t digits_per_word;
  void (*store)(uint64_t* table, uint32_t entry, const uint64_t* a, size_t words);
  // Each lane of r gets the entry that its index names, after all entries are read in full.
  void (*select)(uint64_t* r, const uint64_t* table, uint32_t entries, const uint64_t* indices,
                 size_t words);
};

// What makes a lane engine. The two multipliers have the same R, F and window.
struct LaneMethod {
  // It has a lane for each signature of a wave, and does all the work modulo n.
  LaneMultiplier narrow;
  // For exponentiations, when there are more of them than `narrow` has lanes.
  LaneMultiplier wide = narrow;
};

#ifdef __x86_64__
extern const LaneMethod kAvx2Lanes;
extern const LaneMethod kIfmaLanes;
extern const LaneMethod kIfmaSingle;
#endif

}  // namespace rnsign::cpu
