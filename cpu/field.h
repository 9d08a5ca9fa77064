// Arithmetic modulo one secret prime. This is all that tells one CPU engine from another.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/big_int.h"
#include "core/key_size.h"
#include "cpu/multiplier.h"

namespace rnsign::cpu {

// An element is `element_limbs()` limbs, aligned to 64 bytes, in a form of the field's choosing.
// Secret: the prime and every element. No branch or address depends on them.
class Field {
 public:
  virtual ~Field() = default;

  // A multiple of 8, and at most kMaxLimbs.
  virtual size_t element_limbs() const = 0;

  // Needs: `input` is below the key's modulus.
  virtual void Enter(Limb* x, const Limbs& input) const = 0;
  virtual void Multiply(Limb* x, const Limb* y) const = 0;
  virtual void Square(Limb* x) const = 0;
  // Gives: a number that is congruent to x, and has no more limbs than the key's modulus.
  virtual Limbs Leave(const Limb* x) const = 0;

  virtual std::vector<std::span<std::byte>> SecretRegions() = 0;
};

std::unique_ptr<Field> NewMontgomeryField(const Multiplier& multiplier, const BigInt& prime,
                                          size_t modulus_bits);

#ifdef __x86_64__
// These need AVX2 and a common size.
std::unique_ptr<Field> NewKawamuraField(const BigInt& prime, KeySize size);
std::unique_ptr<Field> NewJeljeliField(const BigInt& prime, KeySize size);
#endif

}  // namespace rnsign::cpu
