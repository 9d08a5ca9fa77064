// A program that is ready to launch on one device.
#pragma once

#include <vector>

#include "core/engine.h"
#include "cuda/guarded_device.h"
#include "cuda/method.h"
#include "cuda/row_plan.h"

namespace rnsign::cuda {

struct LoadedProgram {
  size_t RowBytes() const { return ModulusBits(program.size) / 8; }
  size_t WeightBytesOfRow() const {
    return PrimeCount(program.size) * program.channels * sizeof(uint32_t);
  }

  Program program;
  Capacity capacity;
  RowRules rules;
  GuardedBuffer constants;
};

// By the index of a key size: the first of the method's programs at that size that fits the device.
// Where none does, it has the last one's reason.
std::vector<absl::StatusOr<LoadedProgram>> LoadPrograms(GuardedDevice& device,
                                                        const Method& method);

}  // namespace rnsign::cuda
