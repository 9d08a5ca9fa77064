#include "cpu/lane_ring.h"

#include "core/big_int.h"

namespace rnsign::cpu {

size_t LaneRing::RadixBits(const LaneMultiplier& multiplier, size_t modulus_bits) {
  return RoundUp(modulus_bits + 2, multiplier.digit_bits * multiplier.digit_multiple);
}

LaneRing::LaneRing(const LaneMultiplier& multiplier, size_t modulus_bits)
    : multiplier_(multiplier),
      digits_(RadixBits(multiplier, modulus_bits) / multiplier.digit_bits) {}

void LaneRing::SetModulus(size_t lane, std::span<const Limb> modulus) {
  Put(modulus_, lane, modulus);
  negated_inverses_[lane] = NegatedInverse(modulus.front()) & digit_mask_;
}

void LaneRing::Put(Number x, size_t lane, std::span<const Limb> value, size_t numbers) const {
  const auto limb = [&](size_t i) { return DoubleLimb{i < value.size() ? value[i] : 0}; };
  for (size_t i = 0; i < numbers * digits_; ++i) {
    const size_t bit = i * multiplier_.digit_bits;
    const DoubleLimb pair = limb(bit / kLimbBits) | limb(bit / kLimbBits + 1) << kLimbBits;
    x[i * multiplier_.lanes + lane] = Low(pair >> bit % kLimbBits) & digit_mask_;
  }
}

Limbs LaneRing::Get(const uint64_t* x, size_t lane) const {
  Limbs value{};
  for (size_t i = 0; i < digits_; ++i) {
    const size_t bit = i * multiplier_.digit_bits;
    const DoubleLimb pair = DoubleLimb{x[i * multiplier_.lanes + lane]} << bit % kLimbBits;
    value[bit / kLimbBits] |= Low(pair);
    value[bit / kLimbBits + 1] |= High(pair);
  }
  return value;
}

void LaneRing::CopyLane(Number r, const uint64_t* x, size_t lane) const {
  for (size_t at = lane; at < words_; at += multiplier_.lanes) r[at] = x[at];
}

}  // namespace rnsign::cpu
