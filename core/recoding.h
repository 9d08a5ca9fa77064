// Turns a private exponent into the digits that `Exponentiate` reads.
#pragma once

#include "core/exponentiation.h"
#include "core/keys/private_key.h"

namespace rnsign {

// Writes `schedule.digits()` table indices, most significant first.
//
// Each index stands for itself plus `lowest_power`, so together they add a fixed offset. As
// exponents count modulo p - 1, subtracting that offset there leaves a number no longer than p:
// unlike the paper's recoding, the length never depends on the exponent.
//
// Needs: the prime has at most `schedule.exponent_bits` bits.
inline void Recode(const PrimeFactor& factor, Schedule schedule, MutableByteView digits) {
  RNSIGN_CHECK(BitLength(factor.prime) <= schedule.exponent_bits);
  const size_t count = schedule.digits();
  RNSIGN_CHECK(digits.size() >= count);
  const BigInt all_ones = (PowerOfTwo(count * schedule.window_bits) - 1) / (schedule.entries() - 1);
  BigInt rest = Mod(factor.exponent - all_ones * schedule.lowest_power, factor.prime - 1);
  for (size_t i = count; i-- > 0; rest >>= schedule.window_bits) {
    digits[i] = rest.get_ui() & (schedule.entries() - 1);
  }
}

}  // namespace rnsign
