// Arithmetic in one RNS channel, whose modulus m is below 2^30. W is 2^32.
#pragma once

#include "core/rns/tables.h"
#include "cuda/layout.h"
#include "cuda/ptx.h"

namespace rnsign::cuda {

struct Channel {
  template <size_t kWidth>
  static RNSIGN_DEVICE Channel Of(const ChannelModuli<kWidth>& base, uint32_t i) {
    return {base.modulus[i], base.negated_inverse[i], base.radix[i]};
  }

  // Returns t / W mod m, below t / W + m. So t < 4m^2 gives less than 2m.
  RNSIGN_DEVICE uint32_t Redc(uint64_t t) const {
    return static_cast<uint32_t>(MulAdd(static_cast<uint32_t>(t) * negated_inverse, modulus, t) >>
                                 32);
  }

  // Needs and gives: residues below 2m.
  RNSIGN_DEVICE uint32_t Multiply(uint32_t a, uint32_t b) const { return Redc(MulAdd(a, b)); }

  // Returns a number below 2^48 that is congruent to the column.
  // Needs: top < 2^16, and a modulus just below 2^30, whose radix is below 2^15.
  RNSIGN_DEVICE uint64_t Fold(const Column& column) const {
    return MulAdd(column.top * radix, radix, MulAdd(column.high, radix, column.low));
  }

  // One step of Horner's rule from the lowest word up: (residue + word) / W, below m + 2.
  RNSIGN_DEVICE uint32_t Absorb(uint32_t residue, uint32_t word) const {
    return Redc(uint64_t{residue} + word);
  }

  uint32_t modulus, negated_inverse, radix;
};

// Kawamura's estimate of alpha = floor(sum of weight / m), for a number in the lower half of the
// range. With eight bits dropped, 256 weights below 2m add up within a word. That and taking each
// modulus for 2^30 lose less than 2^-5 in all, which the added half covers.
inline constexpr uint32_t kAlphaDroppedBits = 8;

RNSIGN_DEVICE uint32_t AlphaShare(uint32_t weight) { return weight >> kAlphaDroppedBits; }

RNSIGN_DEVICE uint32_t AlphaFromShares(uint32_t sum) {
  constexpr uint32_t kPoint = kChannelBits - kAlphaDroppedBits;
  return (sum + (1U << (kPoint - 1))) >> kPoint;
}

}  // namespace rnsign::cuda
