// Checks one warp's use of wgmma, which the interpreter completes at once but a GPU does not.
#pragma once

#include <deque>
#include <span>

#include "tests/ptxrun/interpreter/kernel.h"

namespace ptxrun {

class WgmmaTracker {
 public:
  explicit WgmmaTracker(size_t slots) : busy_(slots), written_in_(slots) {}

  // Sees every instruction that is not a wgmma.
  void Observe(const Instruction& instruction) {
    if (in_flight_ != 0) CheckNotBusy(instruction);
    for (int i = 0; i < instruction.outputs; ++i) written_in_[instruction.operands[i]] = fences_;
  }

  void Fence() { ++fences_; }
  // `registers` are the accumulators and the fragment of A.
  void Issue(const Instruction& instruction, std::span<const Slot> registers, uint64_t descriptor);
  void Commit();
  void Wait(size_t groups_left);

  bool idle() const { return in_flight_ == 0; }
  // A hash of all that was issued, on which the four warps of a warpgroup must agree.
  uint64_t history() const { return history_; }

 private:
  using Group = std::vector<std::span<const Slot>>;

  void CheckNotBusy(const Instruction& instruction) const;

  std::vector<uint32_t> busy_;        // For each slot, how many unfinished wgmma use it.
  std::vector<uint32_t> written_in_;  // For each slot, `fences_` when it was last written.
  uint32_t fences_ = 0;
  size_t in_flight_ = 0;
  Group open_;
  std::deque<Group> committed_;
  uint64_t history_ = 0;
};

}  // namespace ptxrun
