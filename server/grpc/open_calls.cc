#include "server/grpc/open_calls.h"

namespace rnsign::server {
namespace {

absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace

absl::Status OpenCalls::Enter() {
  const MutexLock lock(mutex_);
  if (is_draining_) return Stopping();
  ++count_;
  return absl::OkStatus();
}

void OpenCalls::Leave() {
  const MutexLock lock(mutex_);
  if (--count_ == 0) emptied_.notify_all();
}

absl::StatusOr<OpenCalls::StreamHandle> OpenCalls::EnterStream(OpenStream& stream, uint64_t caller,
                                                               Time now) {
  const MutexLock lock(mutex_);
  if (is_draining_) return Stopping();
  if (streams_by_caller_[caller] == kMaxStreamsOfOneCaller) {
    return absl::UnavailableError(
        absl::StrCat("the limit is ", kMaxStreamsOfOneCaller, " open streams for one caller"));
  }
  ++count_;
  ++streams_by_caller_[caller];
  return streams_.insert(streams_.end(), {stream, caller, now});
}

void OpenCalls::LeaveStream(StreamHandle handle) {
  const MutexLock lock(mutex_);
  if (--streams_by_caller_[handle->caller] == 0) streams_by_caller_.erase(handle->caller);
  streams_.erase(handle);
  if (--count_ == 0) emptied_.notify_all();
}

void OpenCalls::RetireStreams(Time begun_before) {
  const MutexLock lock(mutex_);
  for (const Entry& entry : streams_) {
    if (entry.began < begun_before) entry.stream.Retire();
  }
}

size_t OpenCalls::Drain(Seconds grace) {
  MutexLock lock(mutex_);
  is_draining_ = true;
  lock.Unlock();
  RetireStreams(kNever);
  lock.Lock();
  emptied_.wait_for(lock, grace, [&]() RNSIGN_REQUIRES(mutex_) { return count_ == 0; });
  return count_;
}

size_t OpenCalls::count() const {
  const MutexLock lock(mutex_);
  return count_;
}

}  // namespace rnsign::server
