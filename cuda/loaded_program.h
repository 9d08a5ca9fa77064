// A program that is ready to launch on one device.
#pragma once

#include "core/engine.h"
#include "cuda/guarded_device.h"
#include "cuda/method.h"
#include "cuda/row_plan.h"

namespace rnsign::cuda {

struct LoadedProgram {
  // Loads the first of the method's programs at that size that fits the device. If none does, it
  // gives the last one's reason.
  static absl::StatusOr<LoadedProgram> Load(GuardedDevice& device, const Method& method,
                                            KeySize size);

  size_t RowBytes() const { return ModulusBits(program.size) / 8; }
  size_t WeightBytesOfRow() const { return 2 * program.channels * sizeof(uint32_t); }

  Program program;
  Capacity capacity;
  RowRules rules;
  GuardedBuffer constants;
};

}  // namespace rnsign::cuda
