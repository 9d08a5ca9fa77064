// Lets a connection's input gather while its calls are being refused. Calls that are read and
// refused many at a time cost far less each, which leaves the cores to the threads that sign.
#pragma once

#include <algorithm>

#include "core/mutex.h"
#include "signer/clock.h"

namespace rnsign::server {

// Safe to use from many threads.
class ReadRests {
 public:
  static constexpr Seconds kLongestRest{0.02};
  // A rest would delay urgent calls too, so a connection gets none for this long after one.
  static constexpr Seconds kUrgentMemory{60};

  void NoteUrgentCall(Time now) {
    const MutexLock lock(mutex_);
    exempt_until_ = After(now, kUrgentMemory);
    end_ = {};
  }

  // The client was told to try again after `retry_hint`, so a rest is never longer than that.
  void NoteRefusal(Time now, Seconds retry_hint) {
    const MutexLock lock(mutex_);
    if (now < exempt_until_ || now < end_) return;
    end_ = After(now, std::min(retry_hint, kLongestRest));
  }

  // The connection is not to be read before then.
  Time end() const {
    const MutexLock lock(mutex_);
    return end_;
  }

 private:
  mutable Mutex mutex_;
  Time end_ RNSIGN_GUARDED_BY(mutex_);
  Time exempt_until_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign::server
