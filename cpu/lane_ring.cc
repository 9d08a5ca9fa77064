#include "cpu/lane_ring.h"

namespace rnsign::cpu {
namespace {

// The 64 bits from that one on.
Limb BitsAt(std::span<const Limb> value, size_t bit) {
  const auto limb = [&](size_t i) { return i < value.size() ? value[i] : 0; };
  const size_t at = bit / kLimbBits, shift = bit % kLimbBits;
  return limb(at) >> shift | limb(at + 1) << 1 << (kLimbBits - 1 - shift);
}

}  // namespace

LaneRing::LaneRing(const LaneMultiplier& multiplier, size_t modulus_bits)
    : multiplier_(multiplier), digits_(multiplier.Digits(modulus_bits)) {}

void LaneRing::Put(Number __restrict x, size_t lane, std::span<const Limb> value) const {
  for (size_t i = 0; i < digits_; ++i)
    x[i * multiplier_.lanes + lane] = BitsAt(value, i * multiplier_.digit_bits) & digit_mask_;
}

void LaneRing::AddBits(Number __restrict x, size_t lane, std::span<const Limb> value,
                       size_t first_bit, size_t bits) const {
  Limb sum = 0;
  for (size_t i = 0; i < digits_; ++i, sum >>= multiplier_.digit_bits) {
    const size_t taken = std::min(bits, multiplier_.digit_bits);
    uint64_t& digit = x[i * multiplier_.lanes + lane];
    sum += (digit & digit_mask_) + (BitsAt(value, first_bit) & ((Limb{1} << taken) - 1));
    digit = sum & digit_mask_;
    first_bit += taken;
    bits -= taken;
  }
}

Limbs LaneRing::Get(const uint64_t* x, size_t lane) const {
  Limbs value{};
  for (size_t i = 0; i < digits_; ++i) {
    const size_t bit = i * multiplier_.digit_bits;
    const Limb digit = x[i * multiplier_.lanes + lane] & digit_mask_;
    value[bit / kLimbBits] |= digit << bit % kLimbBits;
    value[bit / kLimbBits + 1] |= digit >> 1 >> (kLimbBits - 1 - bit % kLimbBits);
  }
  const std::span<const Limb> m = modulus_limbs_[lane];
  ReduceOnce(value.data(), 0, m.data(), m.size());
  ReduceOnce(value.data(), 0, m.data(), m.size());
  return value;
}

void LaneRing::CopyLane(Number r, const uint64_t* x, size_t lane) const {
  for (size_t at = lane; at < words_; at += multiplier_.lanes) r[at] = x[at];
}

}  // namespace rnsign::cpu
