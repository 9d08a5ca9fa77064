// Arithmetic modulo one odd number, on any `Multiplier`. Operands have `size()` limbs.
// Secret: the modulus and every operand.
#pragma once

#include <span>

#include "core/big_int.h"
#include "core/secret.h"
#include "cpu/multiplier.h"

namespace rnsign::cpu {

class Montgomery {
 public:
  Montgomery(const Multiplier& multiplier, const BigInt& modulus);

  size_t size() const { return size_; }
  const Limb* modulus() const { return modulus_.data(); }
  std::span<std::byte> memory() { return std::as_writable_bytes(std::span(modulus_)); }

  // Returns value * R^power mod m. For building tables: it is not constant-time.
  SecretVector<Limb> Constant(const BigInt& value, size_t power) const;

  // r = ab / R mod m, below R.
  void Multiply(Limb* r, const Limb* a, const Limb* b) const {
    multiplier_->multiply(r, a, b, View());
  }
  void Square(Limb* r, const Limb* a) const { multiplier_->square(r, a, View()); }

  // r = base^exponent, in Montgomery's form and below R. The exponent is public: it steers
  // branches. Needs: exponent > 0, and r is not `base`.
  void Raise(Limb* r, const Limb* base, uint64_t exponent) const;

  // sum = sum + ab / R mod m.
  // Needs: sum < m and b < m. Any a will do.
  // Gives: sum < m.
  void AddProduct(Limb* sum, const Limb* a, const Limb* b) const;

 private:
  ModulusView View() const { return {modulus_.data(), size_, modulus_[size_]}; }

  const Multiplier* multiplier_;
  size_t size_;
  SecretVector<Limb> modulus_;  // Followed by its negated inverse.
};

}  // namespace rnsign::cpu
