// The engine that makes one signature at a time from a `Field`: a power for each prime, their
// recombination, and the check.
#pragma once

#include <functional>
#include <memory>

#include "core/engine.h"
#include "cpu/field.h"

namespace rnsign::cpu {

struct FieldMethod {
  std::function<std::unique_ptr<Field>(const BigInt& prime, const PrivateKey& key)> new_field;
  // For the work modulo n: recombination and the check.
  const Multiplier* multiplier;
  // Null if it takes every key.
  absl::Status (*require_size)(KeySize size) = RequireCommonSize;
};

std::shared_ptr<Engine> NewFieldEngine(FieldMethod method);

}  // namespace rnsign::cpu
