// Lets a connection's requests in a few at a time. A client that interleaves hundreds of large ones
// would otherwise have them all half read at once. The others wait, held back by flow control.
#pragma once

#include <algorithm>
#include <deque>

#include "core/mutex.h"

namespace rnsign::server {

// Safe to use from many threads.
class ReadSlots {
 public:
  static constexpr size_t kSlots = 16;

  class Reader {
   public:
    virtual ~Reader() = default;
    // The reader has a slot, and must `Release` it later.
    virtual void Read() = 0;
  };

  void Await(Reader& reader) {
    MutexLock lock(mutex_);
    if (taken_ == kSlots) {
      waiting_.push_back(&reader);
      return;
    }
    ++taken_;
    lock.Unlock();
    reader.Read();
  }

  // False if the reader is not waiting any more.
  bool Withdraw(Reader& reader) {
    const MutexLock lock(mutex_);
    return std::erase(waiting_, &reader) > 0;
  }

  void Release() {
    MutexLock lock(mutex_);
    if (waiting_.empty()) {
      --taken_;
      return;
    }
    Reader* next = waiting_.front();
    waiting_.pop_front();
    lock.Unlock();
    next->Read();
  }

 private:
  Mutex mutex_;
  size_t taken_ RNSIGN_GUARDED_BY(mutex_) = 0;
  std::deque<Reader*> waiting_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign::server
