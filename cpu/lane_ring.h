// Arithmetic modulo a different number in each lane, on any `LaneMultiplier`, and the way between
// limbs and lanes. A lane that is given nothing computes with zeros.
// Secret: the moduli and every number.
#pragma once

#include <span>

#include "cpu/lane_multiplier.h"
#include "cpu/scratch.h"

namespace rnsign::cpu {

class LaneRing {
 public:
  using Number = uint64_t*;  // It lasts as long as the ring.

  // The bits of R for moduli of up to `modulus_bits`: two more, so that R >= 4m.
  static size_t RadixBits(const LaneMultiplier& multiplier, size_t modulus_bits);

  LaneRing(const LaneMultiplier& multiplier, size_t modulus_bits);

  void SetModulus(size_t lane, std::span<const Limb> modulus);

  // Zero, with room for that many numbers' digits.
  Number New(size_t numbers = 1) { return scratch_.Take(numbers * RoundUp(words_, 8)); }
  // Needs: the value fits `numbers` numbers.
  void Put(Number x, size_t lane, std::span<const Limb> value, size_t numbers = 1) const;
  Limbs Get(const uint64_t* x, size_t lane) const;
  void Copy(Number r, const uint64_t* x) const { std::copy_n(x, words_, r); }
  void CopyLane(Number r, const uint64_t* x, size_t lane) const;

  // As in `LaneMultiplier`.
  void Multiply(Number r, const uint64_t* a, const uint64_t* b) const {
    multiplier_.multiply(r, a, b, moduli_);
  }
  void Square(Number r, const uint64_t* a) const { multiplier_.square(r, a, moduli_); }
  void Reduce(Number r, const uint64_t* t) const { multiplier_.reduce(r, t, moduli_); }
  void Store(Number table, uint32_t entry, const uint64_t* a) const {
    multiplier_.store(table, entry, a, digits_);
  }
  void Select(Number r, const uint64_t* table, uint32_t entries, const uint64_t* indices) const {
    multiplier_.select(r, table, entries, indices, digits_);
  }

 private:
  const LaneMultiplier& multiplier_;
  size_t digits_;
  size_t words_ = digits_ * multiplier_.lanes;
  Limb digit_mask_ = (Limb{1} << multiplier_.digit_bits) - 1;
  Scratch scratch_;
  Number modulus_ = New();
  Number negated_inverses_ = scratch_.Take(multiplier_.lanes);
  LaneModuli moduli_ = {modulus_, negated_inverses_, digits_, New()};
};

}  // namespace rnsign::cpu
