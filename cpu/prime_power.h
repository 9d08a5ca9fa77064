// One prime's share of a signature: the input to the private exponent, modulo that prime.
#pragma once

#include <memory>

#include "core/exponentiation.h"
#include "core/keys/private_key.h"
#include "cpu/field.h"

namespace rnsign::cpu {

class PrimePower {
 public:
  PrimePower(std::unique_ptr<Field> field, const PrimeFactor& factor);

  // Gives: what `Field::Leave` gives. Leaves secrets on the stack below the caller.
  Limbs Raise(const Limbs& input) const;

  std::vector<std::span<std::byte>> SecretRegions();

 private:
  std::unique_ptr<Field> field_;
  Schedule schedule_;
  SecretBytes digits_;
};

}  // namespace rnsign::cpu
