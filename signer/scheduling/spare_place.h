// Room for one call beyond a queue's capacity. Small calls take a full queue's room as fast as it
// appears, so without this a larger call would never find enough. Not thread-safe.
#pragma once

#include <cstdint>
#include <vector>

#include "signer/clock.h"

namespace rnsign {

// A call that is refused holds no memory, so it is its caller that waits for the place: it stays in
// line for as long as it keeps trying.
class SparePlace {
 public:
  // Well above the longest retry hint.
  static constexpr Seconds kPatience{3};
  // Past this, the caller with the smallest call leaves the line.
  static constexpr size_t kMaxLine = 64;

  // Whether such a call may have the place now. If not, its caller is in line.
  bool Ask(uint64_t caller, size_t rows, Time now);
  // Says that a call has got in, here or in the queue itself.
  void LeaveLine(uint64_t caller, size_t rows);

  void Occupy() { is_occupied_ = true; }
  void Vacate() { is_occupied_ = false; }

 private:
  struct Claim {
    uint64_t caller;
    size_t rows;  // Of its largest call that was refused. Its smaller ones cannot use the claim.
    Time renewed;
  };

  bool is_occupied_ = false;
  std::vector<Claim> line_;
};

}  // namespace rnsign
