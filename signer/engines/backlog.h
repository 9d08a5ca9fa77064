// How far the CPU has fallen behind, and whether that makes a GPU worth starting.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "signer/clock.h"

namespace rnsign {

// There is a backlog while rows that a GPU could take wait for a free thread. Not thread-safe.
class Backlog {
 public:
  // Call it whenever the number of such rows may have changed.
  void Note(Time now, size_t waiting_rows) {
    const Seconds passed = now - noted_;
    if (waiting_rows_ > 0) {
      total_ += passed;
      recent_ += passed;
    } else {
      recent_ = std::max(recent_ - passed, Seconds::zero());
    }
    noted_ = now;
    waiting_rows_ = waiting_rows;
  }

  void CountSigned(size_t rows) {
    if (waiting_rows_ > 0) signed_rows_ += rows;
  }

  // `rows_to_come` are not queued yet. Empty if nobody knows how many there are.
  bool RepaysGpuStart(std::optional<size_t> rows_to_come) const {
    if (recent_ < kLeastSample) return false;
    // Work of unknown length gets the GPU once it has waited as long as the start takes. That never
    // loses more than one start-up time, however long the work turns out to be.
    if (!rows_to_come && recent_ >= kGpuStart) return true;
    const size_t rows_left = waiting_rows_ + rows_to_come.value_or(0);
    return total_ * rows_left / std::max<size_t>(signed_rows_, 1) >= 2 * kGpuStart;
  }

 private:
  // An assumption: starting CUDA, loading the kernels and timing them take this long or longer.
  static constexpr Seconds kGpuStart{1};
  // Enough to know the CPU's rate.
  static constexpr Seconds kLeastSample{0.1};

  Time noted_;
  size_t waiting_rows_ = 0;
  Seconds total_{};
  size_t signed_rows_ = 0;  // During `total_`.
  // Time with a backlog, less time without one, so that short bursts never add up.
  Seconds recent_{};
};

}  // namespace rnsign
