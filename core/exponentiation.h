// The one exponentiation schedule, for every engine on every processor: fixed windows over a
// regular recoding (Ochoa-Jiménez et al., Algorithms 1 and 2).
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/portability.h"

namespace rnsign {

// The shape of an exponentiation. It follows from the key's size, never from its exponent.
struct Schedule {
  uint32_t exponent_bits;
  uint32_t window_bits;
  // Table entry i holds x^(i + lowest_power). With 1, no step multiplies by one. An engine short
  // of memory may choose 0, and then supplies entry 0 itself, as a constant.
  uint32_t lowest_power = 1;

  RNSIGN_HOST_DEVICE constexpr uint32_t entries() const { return 1U << window_bits; }
  RNSIGN_HOST_DEVICE constexpr uint32_t digits() const {
    return (exponent_bits + window_bits - 1) / window_bits;
  }
};

// Raises the machine's accumulator to the power that `digits` spell (see `Recode`). A machine has:
//
//   Store(i)       table[i] = accumulator; i is public
//   Load(d)        accumulator = table[d], by a masked pass over the whole table
//   Multiply(d)    accumulator *= table[d], likewise
//   Square()       accumulator *= accumulator
//
// Secret: the digits, the accumulator and the table.
template <class Machine, class Digits>
RNSIGN_DEVICE void Exponentiate(Machine& machine, Schedule schedule, Digits digits) {
  const uint32_t base = 1 - schedule.lowest_power;
  machine.Store(base);
  RNSIGN_NO_UNROLL
  for (uint32_t entry = base + 1; entry < schedule.entries(); ++entry) {
    machine.Multiply(base);
    machine.Store(entry);
  }

  machine.Load(digits[0]);
  RNSIGN_NO_UNROLL
  for (uint32_t i = 1; i < schedule.digits(); ++i) {
    const auto digit = digits[i];
    RNSIGN_NO_UNROLL
    for (uint32_t bit = 0; bit < schedule.window_bits; ++bit) machine.Square();
    machine.Multiply(digit);
  }
}

}  // namespace rnsign
