#include "signer/scheduling/time_shares.h"

#include <algorithm>

namespace rnsign {
namespace {

// A caller falls behind par while its work waits for the other kind of processor. It may make up
// this much.
constexpr Seconds kMaxCredit(0.1);

}  // namespace

void TimeShares::Charge(std::span<const Usage> turn, Seconds time, bool urgent, size_t callers) {
  Seconds start = Seconds::max();
  for (const Usage& usage : turn) {
    *usage.used = std::max(*usage.used, par_ - kMaxCredit);
    start = std::min(start, *usage.used);
  }
  // A caller more than a turn ahead has only filled room that would have stayed empty. It pays
  // nothing, so nobody runs up a debt for work that it could not have had on its own.
  const auto rows_to_pay = [&](const Usage& usage) {
    return *usage.used <= start + time ? usage.rows : 0;
  };
  size_t rows = 0;
  for (const Usage& usage : turn) rows += rows_to_pay(usage);
  for (const Usage& usage : turn) *usage.used += time * rows_to_pay(usage) / rows;
  // Par also keeps up with whoever is served, in case others have left their shares unused.
  par_ = std::max(par_ + time / callers, urgent ? start - kUrgentLead : start);
}

}  // namespace rnsign
