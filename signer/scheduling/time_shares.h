// How much time each caller has had of the CPU, or of the GPUs. Whoever has had least goes next.
// Not thread-safe.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>

#include "signer/clock.h"

namespace rnsign {

// One caller's part of a turn.
struct Usage {
  uint64_t caller;
  size_t rows;
};

// Times count from no fixed start, so only their differences matter. `par` is the time of a caller
// who has had exactly its share. A caller begins at par, so it saves nothing up by staying away.
class TimeShares {
 public:
  // How far beyond par a caller's urgent work still goes ahead of other callers' bulk work.
  static constexpr Seconds kUrgentLead{0.05};

  // Call these when a caller begins and ceases to have rows waiting. One that leaves beyond par is
  // remembered until par has caught up.
  void Join(uint64_t caller);
  void Leave(uint64_t caller);

  Seconds par() const { return par_; }
  // Needs: the caller has joined, and has not left before the latest `Join`.
  Seconds Used(uint64_t caller) const { return accounts_.at(caller).used; }

  // Divides the time of a turn among its callers. Needs: at least one, and each as for `Used`.
  void Charge(std::span<const Usage> turn, Seconds time, bool urgent);

 private:
  struct Account {
    Seconds used;
    bool is_waiting = true;
  };

  Seconds par_{};
  std::map<uint64_t, Account> accounts_;         // By caller.
  std::set<std::pair<Seconds, uint64_t>> idle_;  // The time of each caller that has left.
};

}  // namespace rnsign
