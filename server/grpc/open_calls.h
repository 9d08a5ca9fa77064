// The calls that the server has accepted and that gRPC has not finished with. It retires old
// streams, and lets a stopping server wait for the rest.
#pragma once

#include <condition_variable>
#include <list>
#include <map>

#include "core/mutex.h"
#include "core/status.h"
#include "signer/clock.h"

namespace rnsign::server {

class OpenStream {
 public:
  virtual ~OpenStream() = default;

  // Answer what has been read, and end. It may come more than once. `OpenCalls` calls it under its
  // lock, so it must not call that back.
  virtual void Retire() = 0;
};

// Safe to use from many threads.
class OpenCalls {
  struct Entry {
    OpenStream& stream;
    uint64_t caller;
    Time began;
  };

 public:
  static constexpr size_t kMaxStreamsOfOneCaller = 1024;

  using StreamHandle = std::list<Entry>::iterator;

  absl::Status Enter();
  void Leave();
  absl::StatusOr<StreamHandle> EnterStream(OpenStream& stream, uint64_t caller, Time now);
  void LeaveStream(StreamHandle handle);

  void RetireStreams(Time begun_before);
  // Refuses new calls, retires all streams, and waits. Gives the number of calls that are still
  // open.
  size_t Drain(Seconds grace);

  size_t count() const;

 private:
  mutable Mutex mutex_;
  std::condition_variable emptied_;
  size_t count_ RNSIGN_GUARDED_BY(mutex_) = 0;  // With the streams.
  std::list<Entry> streams_ RNSIGN_GUARDED_BY(mutex_);
  std::map<uint64_t, size_t> streams_by_caller_ RNSIGN_GUARDED_BY(mutex_);  // None is 0.
  bool is_draining_ RNSIGN_GUARDED_BY(mutex_) = false;
};

}  // namespace rnsign::server
