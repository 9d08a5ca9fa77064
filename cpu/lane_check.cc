#include "cpu/lane_check.h"

#include <bit>

#include "cpu/check.h"

namespace rnsign::cpu {

LaneCheckKey::LaneCheckKey(const LaneMultiplier& multiplier, size_t size_bits, const PublicKey& key)
    : modulus(multiplier, size_bits, key.modulus()), exponent(key.exponent()) {}

void CheckInLanes(const LaneMultiplier& multiplier, size_t size_bits,
                  std::span<const LaneCheck> checks) {
  LaneRing ring(multiplier, size_bits);
  const LaneRing::Number s = ring.New();
  const LaneRing::Number base = ring.New();
  const LaneRing::Number power = ring.New();
  const LaneRing::Number product = ring.New();
  uint64_t any_exponent = 0;
  for (size_t lane = 0; lane < checks.size(); ++lane) {
    ring.SetModulus(lane, checks[lane].key->modulus);
    ring.Put(s, lane, LoadBigEndian(checks[lane].signature));
    ring.Put(base, lane, checks[lane].key->modulus.r_squared);
    any_exponent |= checks[lane].key->exponent;
  }
  ring.Multiply(base, base, s);

  // A lane joins at its exponent's top bit, and keeps a product only where it has a one.
  const int top = 63 - std::countl_zero(any_exponent);
  for (int bit = top; bit > 0; --bit) {
    if (bit < top && (any_exponent >> bit & 1) != 0) ring.Multiply(product, power, base);
    for (size_t lane = 0; lane < checks.size(); ++lane) {
      const uint64_t rest = checks[lane].key->exponent >> bit;
      if (rest % 2 == 1) ring.CopyLane(power, rest == 1 ? base : product, lane);
    }
    ring.Square(power, power);
  }
  // As e is odd, the last factor is s. Taken as it is, it also leaves Montgomery's form.
  ring.Multiply(power, power, s);

  for (size_t lane = 0; lane < checks.size(); ++lane) {
    const auto& [key, signature, input, verdict] = checks[lane];
    *verdict = Judge(LoadBigEndian(signature), ring.Get(power, lane), input, key->modulus.limbs);
  }
}

}  // namespace rnsign::cpu
