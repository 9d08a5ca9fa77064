#include "tests/ptxrun/interpreter/wgmma_tracker.h"

#include <utility>

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {

void WgmmaTracker::Issue(const Instruction& instruction, std::span<const Slot> registers,
                         uint64_t descriptor) {
  for (const Slot slot : registers) {
    if (written_in_[slot] == fences_) {
      Fail(Fault::kUndefined, "no wgmma.fence since a register of this wgmma was written");
    }
    ++busy_[slot];
  }
  open_.push_back(registers);
  ++in_flight_;
  history_ = (history_ * 0x100000001b3 + instruction.ptx_line) * 0x100000001b3 + descriptor;
}

void WgmmaTracker::Commit() { committed_.push_back(std::exchange(open_, {})); }

void WgmmaTracker::Wait(size_t groups_left) {
  for (; committed_.size() > groups_left; committed_.pop_front()) {
    for (const std::span<const Slot> registers : committed_.front()) {
      for (const Slot slot : registers) --busy_[slot];
      --in_flight_;
    }
  }
}

void WgmmaTracker::CheckNotBusy(const Instruction& instruction) const {
  for (const Slot slot : instruction.operands) {
    if (busy_[slot] != 0) Fail(Fault::kUndefined, "a wgmma's register is used before wait_group");
  }
}

}  // namespace ptxrun
