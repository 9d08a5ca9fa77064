// How the module lives through `fork`.
//
// The usual way is to hold every lock across it. That deadlocks a program whose own fork handlers
// call the module, or take a lock around such calls, and it misses `_Fork` and `clone`. So nothing
// is held. A child makes its locks anew, and may find what they guard in the middle of a change.
// Every shared structure is therefore changed by `Publish`, which is a single store.
#pragma once

#include <absl/base/thread_annotations.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>

namespace rnsign::pkcs11 {

// A child that sees this store sees all that came before it, and one that does not sees none after.
template <class T>
void Publish(T& place, std::type_identity_t<T> value) {
  std::atomic_ref(place).store(value, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

class ABSL_LOCKABLE ProcessMutex {
 public:
  // Gives true the first time in each process. The caller then sees to what it has inherited.
  [[nodiscard]] bool Acquire() {
    const pid_t self = getpid();
    for (pid_t seen = process_; seen != self; seen = process_) {
      if (seen != -self && process_.compare_exchange_strong(seen, -self)) {
        mutex_ = PTHREAD_MUTEX_INITIALIZER;
        pthread_mutex_lock(&mutex_);
        process_ = self;
        return true;
      }
      sched_yield();
    }
    pthread_mutex_lock(&mutex_);
    return false;
  }
  void Release() { pthread_mutex_unlock(&mutex_); }

  // For a child's fork handler. Only in a namespace of its own, where it cannot see its parent, can
  // it have that one's process ID.
  void AfterFork() {
    if (getppid() == 0) process_ = 0;
  }

 private:
  std::atomic<pid_t> process_ = 0;  // Whose `mutex_` it is; negated while that is being made.
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

class ABSL_SCOPED_LOCKABLE ProcessLock {
 public:
  // Calls `owner.Inherit()` under the lock, the first time in each process.
  template <class Owner>
  ProcessLock(ProcessMutex& mutex, Owner& owner) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    if (mutex_.Acquire()) owner.Inherit();
  }
  ProcessLock(const ProcessLock&) = delete;
  ~ProcessLock() ABSL_UNLOCK_FUNCTION() { mutex_.Release(); }

 private:
  ProcessMutex& mutex_;
};

}  // namespace rnsign::pkcs11
