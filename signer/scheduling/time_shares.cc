#include "signer/scheduling/time_shares.h"

#include <algorithm>

namespace rnsign {
namespace {

// A caller falls behind par while its work waits for the other kind of processor. It may make up
// this much.
constexpr Seconds kMaxCredit(0.1);

constexpr size_t kMaxIdleCallers = 16'384;

}  // namespace

void TimeShares::Join(uint64_t caller) {
  while (!idle_.empty() && (idle_.begin()->first <= par_ || idle_.size() > kMaxIdleCallers))
    accounts_.erase(idle_.extract(idle_.begin()).value().second);
  Account& account = accounts_.try_emplace(caller, Account{par_}).first->second;
  account.is_waiting = true;
  idle_.erase({account.used, caller});
}

void TimeShares::Leave(uint64_t caller) {
  Account& account = accounts_.at(caller);
  account.is_waiting = false;
  idle_.emplace(account.used, caller);
}

void TimeShares::Charge(std::span<const Usage> turn, Seconds time, bool urgent) {
  const auto start_of = [&](const Usage& usage) {
    return std::max(Used(usage.caller), par_ - kMaxCredit);
  };
  const Seconds start = start_of(std::ranges::min(turn, {}, start_of));
  // A caller more than a turn ahead has only filled room that would have stayed empty. It pays
  // nothing, so nobody runs up a debt for work that it could not have had on its own.
  const auto pays = [&](const Usage& usage) { return start_of(usage) <= start + time; };

  size_t paid_rows = 0;
  size_t callers = accounts_.size() - idle_.size();
  for (const Usage& usage : turn) {
    if (pays(usage)) paid_rows += usage.rows;
    if (!accounts_.at(usage.caller).is_waiting) ++callers;
  }
  for (const Usage& usage : turn) {
    if (!pays(usage)) continue;
    Account& account = accounts_.at(usage.caller);
    if (!account.is_waiting) idle_.erase({account.used, usage.caller});
    account.used = start_of(usage) + time * usage.rows / paid_rows;
    if (!account.is_waiting) idle_.emplace(account.used, usage.caller);
  }
  // Par also keeps up with whoever is served, in case others have left their shares unused.
  par_ = std::max(par_ + time / callers, urgent ? start - kUrgentLead : start);
}

}  // namespace rnsign
