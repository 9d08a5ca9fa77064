#include "signer/engines/gpu_lock.h"

namespace rnsign {

size_t GpuLock::waiting() const {
  const MutexLock lock(mutex_);
  return held_back_ + (phase_ == Phase::kDraining ? 1 : 0);
}

void GpuLock::Enter(Use use) {
  if (use == Use::kTest || use == Use::kTiming) one_test_.lock();
  MutexLock lock(mutex_);
  if (use == Use::kTiming) {
    changed_.wait(lock, [&]() RNSIGN_REQUIRES(mutex_) { return held_back_ == 0; });
    phase_ = Phase::kDraining;
    changed_.wait(lock,
                  [&]() RNSIGN_REQUIRES(mutex_) { return running_bulk_ + running_urgent_ == 0; });
    phase_ = Phase::kTiming;
    return;
  }
  const bool urgent = use == Use::kUrgent;
  ++held_back_;
  changed_.wait(lock, [&]() RNSIGN_REQUIRES(mutex_) {
    return phase_ == Phase::kShared || (urgent && running_bulk_ > 0);
  });
  --held_back_;
  ++(urgent ? running_urgent_ : running_bulk_);
  changed_.notify_all();
}

void GpuLock::Leave(Use use) {
  const MutexLock lock(mutex_);
  if (use == Use::kTiming) {
    phase_ = Phase::kShared;
  } else {
    --(use == Use::kUrgent ? running_urgent_ : running_bulk_);
  }
  changed_.notify_all();
  if (use == Use::kTest || use == Use::kTiming) one_test_.unlock();
}

}  // namespace rnsign
