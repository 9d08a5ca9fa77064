// Base blinding: an engine signs m r^e for a fresh random r, and its result is divided by r.
#pragma once

#include "core/engine.h"
#include "cpu/check.h"

namespace rnsign::cpu {

// For one attempt at one task. Each input has a factor of its own, uniform modulo n and never
// reused. Secret: the factors, and all that is made from them until it is unblinded.
class Blinding {
 public:
  // Needs: the task's buffers outlive this.
  Blinding(const PublicKey& key, const Task& task);

  // What the engine is to do in place of the task.
  Task BlindedTask();

  // Fills in the task's signatures and verdicts. The engine's check covered only the blinded
  // values, so each signature is checked again, against the caller's own input.
  void Unblind();

 private:
  Limb* Row(SecretVector<Limb>& rows, size_t index) const { return &rows[index * n_.size()]; }
  void DrawFactors(SecretVector<Limb>& factors) const;
  void Invert(SecretVector<Limb>& factors, const BigInt& modulus);

  Task task_;
  size_t bytes_;
  Montgomery n_;
  Checker checker_;
  SecretVector<Limb> inverses_;  // Of each factor, in Montgomery's form.
  SecretBytes inputs_, signatures_;
  std::vector<Verdict> verdicts_;
};

}  // namespace rnsign::cpu
