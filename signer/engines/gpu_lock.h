// Lets launches share a GPU, and gives it to a timed launch alone.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>

#include "core/mutex.h"

namespace rnsign {

// Nobody starves: a timed launch waits only for the launches that are under way, and all that it
// held back go before the next timed one. Safe to use from many threads.
class GpuLock {
 public:
  enum class Use : uint8_t {
    kBulk,
    // Goes ahead of a timed launch for as long as that has bulk launches to wait for.
    kUrgent,
    // As bulk, but one at a time, because an engine keeps buffers for each concurrent caller.
    kTest,
    // A test that has the GPU to itself.
    kTiming,
  };

  class Guard {
   public:
    // With a null `lock`, as for the CPU, it does nothing. Needs: this thread has no other guard.
    Guard(GpuLock* lock, Use use) : lock_(lock), use_(use) {
      if (lock_ != nullptr) lock_->Enter(use_);
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      if (lock_ != nullptr) lock_->Leave(use_);
    }

   private:
    GpuLock* lock_;
    Use use_;
  };

  // The threads that are waiting to enter, apart from tests that wait for another test.
  size_t waiting() const;

 private:
  enum class Phase : uint8_t { kShared, kDraining, kTiming };

  void Enter(Use use);
  void Leave(Use use);

  std::mutex one_test_;  // Taken before `mutex_`, and held for the whole test.
  mutable Mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ RNSIGN_GUARDED_BY(mutex_) = Phase::kShared;
  size_t held_back_ RNSIGN_GUARDED_BY(mutex_) = 0;
  size_t running_bulk_ RNSIGN_GUARDED_BY(mutex_) = 0;
  size_t running_urgent_ RNSIGN_GUARDED_BY(mutex_) = 0;
};

}  // namespace rnsign
