// The calls that the server has accepted and that gRPC has not finished with. It bounds the memory
// of replies that nobody reads, retires old streams, and lets a stopping server wait for the rest.
#pragma once

#include <condition_variable>
#include <list>
#include <map>

#include "core/mutex.h"
#include "core/status.h"
#include "signer/clock.h"

namespace rnsign::server {

// `OpenCalls` calls these under its lock, so they must not call it back.
class OpenCall {
 public:
  virtual ~OpenCall() = default;

  virtual void Abort() = 0;
  // For a stream: answer what has been read, and end. It may come more than once.
  virtual void Retire() {}
};

// Safe to use from many threads.
class OpenCalls {
  struct Entry;

 public:
  static constexpr size_t kMaxStreams = 4096;
  static constexpr size_t kMaxStreamsOfOneCaller = 1024;
  static constexpr size_t kMaxUnsentBytes = size_t{128} << 20;
  // What gRPC keeps for a call, however short its reply.
  static constexpr size_t kLeastCharge = size_t{16} << 10;

  using Handle = std::list<Entry>::iterator;

  absl::StatusOr<Handle> Enter(OpenCall& call);
  absl::StatusOr<Handle> EnterStream(OpenCall& call, uint64_t caller, Time now);
  void Leave(Handle handle);

  // Past the limit, the calls that have gone longest without reading are aborted.
  void AddUnsent(Handle handle, size_t bytes);
  void NoteSent(Handle handle, size_t bytes);

  void RetireStreams(Time begun_before);
  // Refuses new calls, retires all streams, and waits. Gives the number of calls that are still
  // open.
  size_t Drain(Seconds grace);

  struct Totals {
    size_t calls, unsent_bytes, aborted;
  };
  Totals totals() const;

 private:
  struct Entry {
    OpenCall& call;
    bool is_stream = false;
    uint64_t caller = 0;
    Time began;
    size_t unsent = 0;
    bool is_aborted = false;
  };

  // Moves the call to the back of the list where it now belongs.
  void SetUnsent(Handle handle, size_t bytes) RNSIGN_REQUIRES(mutex_);
  std::list<Entry>& ListOf(Handle handle) RNSIGN_REQUIRES(mutex_) {
    return handle->unsent > 0 ? sending_ : others_;
  }

  mutable Mutex mutex_;
  std::condition_variable emptied_;
  std::list<Entry> sending_ RNSIGN_GUARDED_BY(mutex_);  // Longest wait for its reader first.
  std::list<Entry> others_ RNSIGN_GUARDED_BY(mutex_);
  std::map<uint64_t, size_t> streams_by_caller_ RNSIGN_GUARDED_BY(mutex_);  // None is 0.
  size_t streams_ RNSIGN_GUARDED_BY(mutex_) = 0;
  size_t unsent_ RNSIGN_GUARDED_BY(mutex_) = 0;
  size_t aborted_ RNSIGN_GUARDED_BY(mutex_) = 0;
  bool is_draining_ RNSIGN_GUARDED_BY(mutex_) = false;
};

}  // namespace rnsign::server
