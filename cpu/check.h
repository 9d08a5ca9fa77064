// The check that every signature made on the CPU must pass.
#pragma once

#include "core/keys/public_key.h"
#include "core/verdict.h"
#include "cpu/montgomery.h"

namespace rnsign::cpu {

// Built from the public key alone, so no fault in the private tables can also fool it.
class Checker {
 public:
  Checker(const Multiplier& multiplier, const PublicKey& key);

  // Passes if s < n and s^e mod n = input.
  // Secret: the signature, because a wrong one reveals the key. Only e affects branches.
  Verdict Check(ByteView signature, ByteView input) const;

 private:
  Montgomery modulus_;
  SecretVector<Limb> r_squared_;
  uint64_t exponent_;
};

// The last step of every check on the CPU, where `recovered` is s^e mod n. Only the verdict becomes
// public.
Verdict Judge(const Limbs& s, const Limbs& recovered, ByteView input, std::span<const Limb> n);

}  // namespace rnsign::cpu
