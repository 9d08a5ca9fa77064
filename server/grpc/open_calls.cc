#include "server/grpc/open_calls.h"

namespace rnsign::server {
namespace {

absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace

absl::StatusOr<OpenCalls::Handle> OpenCalls::Enter(OpenCall& call) {
  const MutexLock lock(mutex_);
  if (is_draining_) return Stopping();
  return others_.insert(others_.end(), {call});
}

absl::StatusOr<OpenCalls::Handle> OpenCalls::EnterStream(OpenCall& call, uint64_t caller,
                                                         Time now) {
  const MutexLock lock(mutex_);
  if (is_draining_) return Stopping();
  if (streams_ == kMaxStreams || streams_by_caller_[caller] == kMaxStreamsOfOneCaller) {
    return absl::UnavailableError(absl::StrCat("the limit is ", kMaxStreams, " open streams, and ",
                                               kMaxStreamsOfOneCaller, " for one caller"));
  }
  ++streams_;
  ++streams_by_caller_[caller];
  return others_.insert(others_.end(), {call, true, caller, now});
}

void OpenCalls::Leave(Handle handle) {
  const MutexLock lock(mutex_);
  streams_ -= size_t{handle->is_stream};
  if (handle->is_stream && --streams_by_caller_[handle->caller] == 0)
    streams_by_caller_.erase(handle->caller);
  unsent_ -= handle->unsent;
  ListOf(handle).erase(handle);
  if (is_draining_) emptied_.notify_all();
}

void OpenCalls::SetUnsent(Handle handle, size_t bytes) {
  std::list<Entry>& from = ListOf(handle);
  unsent_ = unsent_ - handle->unsent + bytes;
  handle->unsent = bytes;
  std::list<Entry>& to = ListOf(handle);
  to.splice(to.end(), from, handle);
}

void OpenCalls::AddUnsent(Handle handle, size_t bytes) {
  const size_t charge = std::max(bytes, kLeastCharge);
  const MutexLock lock(mutex_);
  if (handle->is_aborted) return;
  if (handle->unsent == 0) {
    SetUnsent(handle, charge);
  } else {  // It has read nothing, so it keeps its place.
    handle->unsent += charge;
    unsent_ += charge;
  }
  while (unsent_ > kMaxUnsentBytes) {
    const auto slowest = sending_.begin();
    slowest->is_aborted = true;
    slowest->call.Abort();
    SetUnsent(slowest, 0);
    ++aborted_;
  }
}

void OpenCalls::NoteSent(Handle handle, size_t bytes) {
  const MutexLock lock(mutex_);
  if (!handle->is_aborted) SetUnsent(handle, handle->unsent - std::max(bytes, kLeastCharge));
}

void OpenCalls::RetireStreams(Time begun_before) {
  const MutexLock lock(mutex_);
  if (streams_ == 0) return;
  for (const auto* list : {&sending_, &others_}) {
    for (const Entry& entry : *list) {
      if (entry.is_stream && entry.began < begun_before) entry.call.Retire();
    }
  }
}

size_t OpenCalls::Drain(Seconds grace) {
  MutexLock lock(mutex_);
  is_draining_ = true;
  lock.Unlock();
  RetireStreams(kNever);
  lock.Lock();
  emptied_.wait_for(lock, grace,
                    [&]() RNSIGN_REQUIRES(mutex_) { return sending_.empty() && others_.empty(); });
  return sending_.size() + others_.size();
}

OpenCalls::Totals OpenCalls::totals() const {
  const MutexLock lock(mutex_);
  return {sending_.size() + others_.size(), unsent_, aborted_};
}

}  // namespace rnsign::server
