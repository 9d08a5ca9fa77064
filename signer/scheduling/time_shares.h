// Shares out the time of the CPU, or of the GPUs: each caller is charged for its turns, and whoever
// has had least goes next. Not thread-safe.
#pragma once

#include <cstddef>
#include <span>

#include "signer/clock.h"

namespace rnsign {

// One caller's part of a turn.
struct Usage {
  Seconds* used;  // The time that the caller has had.
  size_t rows;
};

// Callers' times count from no fixed start, so only their differences matter.
class TimeShares {
 public:
  // How far beyond par a caller's urgent work still goes ahead of other callers' bulk work.
  static constexpr Seconds kUrgentLead{0.05};

  // The time of a caller who has had exactly its share. One that begins to wait is brought up to
  // par, so it saves nothing by staying away.
  Seconds par() const { return par_; }

  // Divides the time of a turn among its callers. `callers` had rows waiting before the turn.
  // Needs: a turn with at least one caller, and with each only once.
  void Charge(std::span<const Usage> turn, Seconds time, bool urgent, size_t callers);

 private:
  Seconds par_{};
};

}  // namespace rnsign
