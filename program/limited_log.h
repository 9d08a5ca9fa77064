// Warnings that a peer can cause, at a rate that cannot fill the log.
#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <string>
#include <utility>

#include "core/log.h"
#include "core/mutex.h"
#include "signer/clock.h"

namespace rnsign {

// Safe to use from many threads.
class LimitedLog {
 public:
  explicit LimitedLog(std::chrono::seconds interval = std::chrono::seconds(10))
      : interval_(interval) {}

  // Logs at most one warning of each kind in an interval. Needs: there are few kinds.
  void Warn(const std::string& kind, Time now, absl::FunctionRef<std::string()> message) {
    const MutexLock lock(mutex_);
    auto& [quiet_until, left_out] = kinds_[kind];
    if (now < quiet_until) {
      ++left_out;
      return;
    }
    quiet_until = now + interval_;
    const size_t others = std::exchange(left_out, 0);
    Log(Severity::kWarning, message(),
        others == 0 ? "" : absl::StrCat(" (and ", others, " more like it since the last warning)"));
  }

 private:
  const std::chrono::seconds interval_;
  Mutex mutex_;
  std::map<std::string, std::pair<Time, size_t>> kinds_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign
