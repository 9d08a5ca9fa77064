#include "server/grpc/roster.h"

namespace rnsign::server {
namespace {

absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace

absl::StatusOr<Roster::Place> Roster::Enter(OpenCall& call) {
  const std::scoped_lock lock(mutex_);
  if (is_draining_) return Stopping();
  return others_.insert(others_.end(), {call});
}

absl::StatusOr<Roster::Place> Roster::EnterStream(OpenCall& call, uint64_t caller, Time now) {
  const std::scoped_lock lock(mutex_);
  if (is_draining_) return Stopping();
  if (streams_ == kMaxStreams || streams_by_caller_[caller] == kMaxStreamsOfOneCaller) {
    return absl::UnavailableError(absl::StrCat("the limit is ", kMaxStreams, " open streams, and ",
                                               kMaxStreamsOfOneCaller, " for one caller"));
  }
  ++streams_;
  ++streams_by_caller_[caller];
  return others_.insert(others_.end(), {call, true, caller, now});
}

void Roster::Leave(Place place) {
  const std::scoped_lock lock(mutex_);
  streams_ -= size_t{place->is_stream};
  if (place->is_stream && --streams_by_caller_[place->caller] == 0)
    streams_by_caller_.erase(place->caller);
  unsent_ -= place->unsent;
  ListOf(place).erase(place);
  if (is_draining_) emptied_.notify_all();
}

void Roster::SetUnsent(Place place, size_t bytes) {
  std::list<Entry>& from = ListOf(place);
  unsent_ = unsent_ - place->unsent + bytes;
  place->unsent = bytes;
  std::list<Entry>& to = ListOf(place);
  to.splice(to.end(), from, place);
}

void Roster::AddUnsent(Place place, size_t bytes) {
  const size_t charge = std::max(bytes, kLeastCharge);
  const std::scoped_lock lock(mutex_);
  if (place->is_aborted) return;
  if (place->unsent == 0) {
    SetUnsent(place, charge);
  } else {  // It has read nothing, so it keeps its place.
    place->unsent += charge;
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

void Roster::NoteSent(Place place, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (!place->is_aborted) SetUnsent(place, place->unsent - std::max(bytes, kLeastCharge));
}

void Roster::RetireStreams(Time begun_before) {
  const std::scoped_lock lock(mutex_);
  if (streams_ == 0) return;
  for (const auto* list : {&sending_, &others_}) {
    for (const Entry& entry : *list) {
      if (entry.is_stream && entry.began < begun_before) entry.call.Retire();
    }
  }
}

size_t Roster::Drain(Seconds grace) {
  std::unique_lock lock(mutex_);
  is_draining_ = true;
  lock.unlock();
  RetireStreams(kNever);
  lock.lock();
  emptied_.wait_for(lock, grace, [&] { return sending_.empty() && others_.empty(); });
  return sending_.size() + others_.size();
}

Roster::Totals Roster::totals() const {
  const std::scoped_lock lock(mutex_);
  return {sending_.size() + others_.size(), unsent_, aborted_};
}

}  // namespace rnsign::server
