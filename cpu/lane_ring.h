// Arithmetic modulo a different number in each lane, on any `LaneMultiplier`, and the way between
// limbs and lanes. A lane that is given nothing computes with zeros.
// Secret: the moduli and every number.
#pragma once

#include <span>

#include "core/big_int.h"
#include "cpu/lane_multiplier.h"
#include "cpu/scratch.h"

namespace rnsign::cpu {

inline constexpr size_t kMaxLanes = 8;

// R, for moduli of up to that many bits.
inline BigInt LaneRadix(const LaneMultiplier& multiplier, size_t modulus_bits) {
  return PowerOfTwo(multiplier.digit_bits * multiplier.Digits(modulus_bits));
}

// The limbs of a value below 2^bits. For building tables: it is not constant-time.
template <class Storage = SecretVector<Limb>>
Storage LimbsOf(const BigInt& value, size_t bits) {
  Storage limbs(CeilDiv(bits, kLimbBits));
  ToWords(value, limbs);
  return limbs;
}

// An odd modulus m of up to `bits` bits, with the constants that every use of it needs.
template <class Storage = SecretVector<Limb>>
struct LaneModulus {
  LaneModulus(const LaneMultiplier& multiplier, size_t bits, const BigInt& m)
      : limbs(LimbsOf<Storage>(m, bits + 2)),
        fold(LimbsOf<Storage>(
            Inverse(PowerOfTwo(multiplier.digit_bits * multiplier.digit_multiple), m), bits)),
        r_squared(LimbsOf<Storage>(LaneRadix(multiplier, bits) * LaneRadix(multiplier, bits) % m,
                                   bits)) {}

  Storage limbs;  // With room for 4m.
  Storage fold;
  Storage r_squared;
};

class LaneRing {
 public:
  using Number = uint64_t*;  // It lasts as long as the ring.

  LaneRing(const LaneMultiplier& multiplier, size_t modulus_bits);

  // Needs: the modulus outlives the ring, and was made for as many bits.
  template <class Storage>
  void SetModulus(size_t lane, const LaneModulus<Storage>& modulus) {
    modulus_limbs_[lane] = modulus.limbs;
    Put(modulus_, lane, modulus.limbs);
    Put(folds_, lane, modulus.fold);
    negated_inverses_[lane] = NegatedInverse(modulus.limbs.front()) & digit_mask_;
  }

  // Zero.
  Number New() { return scratch_.Take(words_); }
  Number NewTable(uint32_t entries) {
    return scratch_.Take(entries * words_ / multiplier_.digits_per_word);
  }

  // Needs: the value is below R.
  void Put(Number x, size_t lane, std::span<const Limb> value) const;
  // x += the `bits` bits of `value` from `first_bit` on. Needs: the sum is below R.
  void AddBits(Number x, size_t lane, std::span<const Limb> value, size_t first_bit,
               size_t bits) const;
  // Needs: x < 3m. Gives: x mod m.
  Limbs Get(const uint64_t* x, size_t lane) const;
  void Copy(Number r, const uint64_t* x) const { std::copy_n(x, words_, r); }
  void CopyLane(Number r, const uint64_t* x, size_t lane) const;

  // As in `LaneMultiplier`.
  void Multiply(Number r, const uint64_t* a, const uint64_t* b) const {
    multiplier_.multiply(r, a, b, moduli_);
  }
  void Square(Number r, const uint64_t* a) const { multiplier_.square(r, a, moduli_); }
  void Store(Number table, uint32_t entry, const uint64_t* a) const {
    multiplier_.store(table, entry, a, words_);
  }
  void Select(Number r, const uint64_t* table, uint32_t entries, const uint64_t* indices) const {
    multiplier_.select(r, table, entries, indices, words_);
  }

 private:
  const LaneMultiplier& multiplier_;
  size_t digits_;
  size_t words_ = multiplier_.padded_words(digits_);
  Limb digit_mask_ = (Limb{1} << multiplier_.digit_bits) - 1;
  std::array<std::span<const Limb>, kMaxLanes> modulus_limbs_;
  Scratch scratch_;
  Number modulus_ = New();
  Number folds_ = New();
  Number negated_inverses_ = scratch_.Take(multiplier_.lanes);
  LaneModuli moduli_ = {modulus_, folds_, negated_inverses_, digits_,
                        scratch_.Take(multiplier_.work_numbers* words_)};
};

}  // namespace rnsign::cpu
