#include "cpu/montgomery.h"

#include <bit>

namespace rnsign::cpu {

Montgomery::Montgomery(const Multiplier& multiplier, const BigInt& modulus)
    : multiplier_(&multiplier),
      size_(RoundUp(CeilDiv(BitLength(modulus), kLimbBits), multiplier.limb_multiple)),
      modulus_(size_ + 1) {
  RNSIGN_CHECK(size_ <= kMaxLimbs && modulus % 2 == 1);
  ToWords(modulus, modulus_);
  modulus_[size_] = NegatedInverse(modulus_[0]);
}

SecretVector<Limb> Montgomery::Constant(const BigInt& value, size_t power) const {
  SecretVector<Limb> limbs(size_);
  ToWords(Mod(value << (power * size_ * kLimbBits), FromWords(std::span(modulus(), size_))), limbs);
  return limbs;
}

void Montgomery::Raise(Limb* r, const Limb* base, uint64_t exponent) const {
  std::copy_n(base, size_, r);
  for (int bit = 63 - std::countl_zero(exponent) - 1; bit >= 0; --bit) {
    Square(r, r);
    if ((exponent >> bit & 1) != 0) Multiply(r, r, base);
  }
}

void Montgomery::AddProduct(Limb* sum, const Limb* a, const Limb* b) const {
  Limbs product;
  Multiply(product.data(), a, b);
  AddModulo(sum, product.data(), modulus(), size_);
}

}  // namespace rnsign::cpu
