#include "signer/scheduling/time_shares.h"

#include <algorithm>

namespace rnsign {
namespace {

// A caller falls behind par while its work waits for the other kind of processor. It may make up
// this much.
constexpr Seconds kMaxCredit(0.1);

}  // namespace

void TimeShares::Charge(std::span<const Usage> turn, Seconds time, bool urgent, size_t callers) {
  size_t rows = 0;
  for (const Usage& usage : turn) {
    *usage.used = std::max(*usage.used, par_ - kMaxCredit);
    rows += usage.rows;
  }
  Seconds& first = *std::ranges::min(turn, {}, [](const Usage& usage) { return *usage.used; }).used;
  const Seconds start = first;
  // Callers pay by their rows, but none is put more than a turn beyond the first. One that is so
  // far ahead has only filled room that would have stayed empty, so the first pays the rest.
  Seconds rest = time;
  for (const Usage& usage : turn) {
    const Seconds most = std::max(start + time - *usage.used, Seconds::zero());
    const Seconds part = std::min(time * usage.rows / rows, most);
    *usage.used += part;
    rest -= part;
  }
  first += rest;
  // Par also keeps up with whoever is served, in case others have left their shares unused.
  par_ = std::max(par_ + time / callers, urgent ? start - kUrgentLead : start);
}

}  // namespace rnsign
