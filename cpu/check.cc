#include "cpu/check.h"

#include <bit>

namespace rnsign::cpu {

Checker::Checker(const Multiplier& multiplier, const PublicKey& key)
    : modulus_(multiplier, key.modulus()),
      r_squared_(modulus_.Constant(1, 2)),
      exponent_(key.exponent()) {}

Verdict Checker::Check(ByteView signature, ByteView input) const {
  const Limbs s = LoadBigEndian(signature);
  Limbs base;
  modulus_.Multiply(base.data(), s.data(), r_squared_.data());

  Limbs power = base;
  for (int bit = 63 - std::countl_zero(exponent_) - 1; bit >= 0; --bit) {
    modulus_.Square(power.data(), power.data());
    if (bit > 0 && (exponent_ >> bit & 1) != 0)
      modulus_.Multiply(power.data(), power.data(), base.data());
  }
  // As e is odd, the last factor is s. Taken as it is, it also leaves Montgomery's form.
  Limbs recovered{};
  modulus_.AddProduct(recovered.data(), power.data(), s.data());

  return Judge(s, recovered, input, {modulus_.modulus(), modulus_.size()});
}

Verdict Judge(const Limbs& s, const Limbs& recovered, ByteView input, std::span<const Limb> n) {
  const Limb good = MaskIfLess(s.data(), n.data(), n.size()) &
                    MaskIfSame(recovered.data(), LoadBigEndian(input).data(), n.size());
  return Declassify(good) ? Verdict::kPassed : Verdict::kFailed;
}

}  // namespace rnsign::cpu
