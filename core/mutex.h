// The standard library's mutex, marked so that Clang checks which lock guards what. `absl::Mutex`
// would hide its locking from ThreadSanitizer.
#pragma once

#include <absl/base/thread_annotations.h>

#include <mutex>

#define RNSIGN_GUARDED_BY(mutex) ABSL_GUARDED_BY(mutex)
#define RNSIGN_REQUIRES(mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex)

namespace rnsign {

class ABSL_LOCKABLE Mutex : public std::mutex {};

class ABSL_SCOPED_LOCKABLE MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : unique_lock(mutex) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() = default;

  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { lock(); }
  void Unlock() ABSL_UNLOCK_FUNCTION() { unlock(); }
};

}  // namespace rnsign
