// A caller's allowance of signatures a second.
#pragma once

#include <algorithm>

#include "core/mutex.h"
#include "signer/clock.h"

namespace rnsign::server {

// A token bucket that holds one second's worth. A call larger than that passes when the bucket is
// full, and leaves a debt. Safe to use from many threads.
class Quota {
 public:
  explicit Quota(size_t per_second) : rate_(static_cast<double>(per_second)), tokens_(rate_) {}

  // Gives 0 if it has taken the tokens, and otherwise how long it will be until it could.
  Seconds Take(size_t count, Time now) {
    const MutexLock lock(mutex_);
    if (now > filled_) tokens_ = std::min(rate_, tokens_ + rate_ * Seconds(now - filled_).count());
    filled_ = std::max(filled_, now);
    const double missing = std::min(static_cast<double>(count), rate_) - tokens_;
    if (missing > 0) return Seconds(missing / rate_);
    tokens_ -= static_cast<double>(count);
    return {};
  }

  void Refund(size_t count) {
    const MutexLock lock(mutex_);
    tokens_ = std::min(rate_, tokens_ + static_cast<double>(count));
  }

 private:
  const double rate_;
  Mutex mutex_;
  double tokens_ RNSIGN_GUARDED_BY(mutex_);
  Time filled_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign::server
