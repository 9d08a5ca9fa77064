// Montgomery multiplication of several numbers at once, one in each lane of a vector.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rnsign::cpu {

// A number has digits of `digit_bits` bits in 64-bit words, least significant first. Digit i of
// lane l is word i * lanes + l, and every array is aligned to 64 bytes.
//
// Each lane has its own odd modulus m, below R = 2^(digit_bits * digits).
struct LaneModuli {
  const uint64_t* words;
  const uint64_t* negated_inverses;  // -1 / m mod 2^digit_bits
  size_t digits;                     // A multiple of `digit_multiple`.
  uint64_t* quotient;                // Room for one number. It is left holding secrets.
};

// Nothing is subtracted at the end: a result is below t / R + m, where t is the product or the
// input. So with R >= 4m, numbers below 2m stay below 2m. A result may replace an operand.
// Secret: all numbers, moduli and indices. Only the lengths affect branches or addresses.
struct LaneMultiplier {
  size_t lanes;
  size_t digit_bits;
  size_t digit_multiple;
  uint32_t window_bits;

  void (*multiply)(uint64_t* r, const uint64_t* a, const uint64_t* b, const LaneModuli& m);
  void (*square)(uint64_t* r, const uint64_t* a, const LaneModuli& m);
  // r = t / R mod m, where t has twice the digits.
  void (*reduce)(uint64_t* r, const uint64_t* t, const LaneModuli& m);

  // A table has room for `entries` numbers, a multiple of 8, in a layout of the multiplier's
  // choosing.
  void (*store)(uint64_t* table, uint32_t entry, const uint64_t* a, size_t digits);
  // Each lane of r gets the entry that its index names, after all entries are read in full.
  void (*select)(uint64_t* r, const uint64_t* table, uint32_t entries, const uint64_t* indices,
                 size_t digits);
};

#ifdef __x86_64__
extern const LaneMultiplier kAvx2Lanes;
extern const LaneMultiplier kIfmaLanes;
extern const LaneMultiplier kIfmaSingle;
#endif

}  // namespace rnsign::cpu
