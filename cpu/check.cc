#include "cpu/check.h"

namespace rnsign::cpu {

Checker::Checker(const Multiplier& multiplier, const PublicKey& key)
    : modulus_(multiplier, key.modulus()),
      r_squared_(modulus_.Constant(1, 2)),
      exponent_(key.exponent()) {}

Verdict Checker::Check(ByteView signature, ByteView input) const {
  const Limbs s = LoadBigEndian(signature);
  Limbs base;
  modulus_.Multiply(base.data(), s.data(), r_squared_.data());

  Limbs power;
  modulus_.Raise(power.data(), base.data(), exponent_ - 1);
  // The last factor is s as it is, which also leaves Montgomery's form.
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
