#include "client/merger.h"

#include <algorithm>
#include <condition_variable>

#include "client/retry.h"
#include "client/same_key.h"
#include "client/shared_reply.h"

namespace rnsign {
namespace {

absl::StatusOr<std::string> ItemOf(const SignedBatch& batch, size_t index) {
  RNSIGN_ASSIGN(const ByteView signature, batch.Item(index));
  return std::string(AsText(signature));
}

absl::Status TimedOut(const Client& client) {
  return absl::DeadlineExceededError(absl::StrCat(
      "the server did not answer within the timeout of ", client.options().timeout.count(), " ms"));
}

}  // namespace

absl::StatusOr<std::string> SignAlone(Client& client, const SignOptions& options, ByteView digest,
                                      Time deadline) {
  const SharedReply reply;
  const Client::Canceller cancel = client.SubmitDigests(options, digest, reply.Receiver());
  if (!reply.ArrivesBy(deadline)) {
    cancel();
    return TimedOut(client);
  }
  RNSIGN_TRY(reply.Get().status());
  return ItemOf(*reply.Get(), 0);
}

struct Merger::Batch {
  // These are changed only under the merger's lock, and the first three only until it has left.
  std::vector<uint8_t> digests;
  size_t items = 0;
  bool has_left = false;
  size_t timed_out = 0;
  std::condition_variable may_leave;  // For its first call.

  SharedReply reply;
  Client::Canceller cancel;  // The sender sets it before it can time out.
};

Merger::Merger(Client& client, std::chrono::milliseconds longest_hold)
    : client_(client), hold_(std::min(longest_hold, client.options().timeout / 10)) {}

absl::StatusOr<std::string> Merger::Sign(const SignOptions& options, ByteView digest) {
  const Time deadline = Clock().Now() + client_.options().timeout;
  const Route route(options.key, options.key_version, options.algorithm, options.priority);
  const Place place = Join(
      route, digest, options.priority == Priority::kLatency ? kMostUrgentItems : kMostBulkItems);
  Batch& batch = *place.batch;
  if (place.is_sender) {
    SignOptions shared = options;
    shared.key_fingerprint.clear();  // Each call checks its own.
    // The request's own timeout starts now, so it lasts as long as that of its newest call.
    batch.cancel = client_.SubmitDigests(shared, batch.digests, batch.reply.Receiver());
  }
  const bool is_answered = batch.reply.ArrivesBy(deadline);
  if (place.is_sender) Finish(route, batch);
  if (is_answered) return Outcome(place, options, digest, deadline);

  MutexLock lock(mutex_);
  const bool is_last = ++batch.timed_out == batch.items && batch.has_left;
  lock.Unlock();
  if (is_last) batch.cancel();
  return TimedOut(client_);
}

size_t Merger::gathered() const {
  const MutexLock lock(mutex_);
  size_t calls = 0;
  for (const auto& [route, lane] : lanes_) calls += lane.gathering ? lane.gathering->items : 0;
  return calls;
}

Merger::Place Merger::Join(const Route& route, ByteView digest, size_t most_items) {
  MutexLock lock(mutex_);
  Lane& lane = lanes_[route];
  if (!lane.gathering) lane.gathering = std::make_shared<Batch>();
  Place place{.batch = lane.gathering, .index = lane.gathering->items++, .is_sender = false};
  Batch& batch = *place.batch;
  batch.digests.insert(batch.digests.end(), digest.begin(), digest.end());

  if (batch.items == most_items) {
    batch.may_leave.notify_one();
  } else if (place.index > 0) {
    return place;
  } else {
    // Once another call has filled the batch and sent it, the lane may be gone.
    batch.may_leave.wait_until(lock, Time(lane.holds_until),
                               [&] { return batch.has_left || lane.in_flight.size() < kWindow; });
    if (batch.has_left) return place;
  }

  const Time now = Clock().Now();
  if (now >= lane.holds_until) lane.in_flight.clear();
  lane.holds_until = now + hold_;
  lane.in_flight.insert(&batch);
  lane.gathering = nullptr;
  batch.has_left = place.is_sender = true;
  return place;
}

void Merger::Finish(const Route& route, const Batch& batch) {
  const MutexLock lock(mutex_);
  const auto found = lanes_.find(route);
  if (found == lanes_.end()) return;
  Lane& lane = found->second;
  lane.in_flight.erase(&batch);
  if (lane.gathering) {
    if (lane.in_flight.size() < kWindow) lane.gathering->may_leave.notify_one();
  } else if (lane.in_flight.empty()) {
    lanes_.erase(found);
  }
}

absl::StatusOr<std::string> Merger::Outcome(const Place& place, const SignOptions& options,
                                            ByteView digest, Time deadline) {
  const absl::StatusOr<SignedBatch>& reply = place.batch->reply.Get();
  if (reply.ok()) {
    RNSIGN_TRY(CheckSameKey(options, *reply));
    return ItemOf(*reply, place.index);
  }
  // A lost server and a deadline that has passed would have failed this call alone too. Any other
  // failure may be due to the batch, as when a quota has room for only some of its items.
  if (place.batch->items == 1 || IsServerLost(reply.status()) ||
      absl::IsDeadlineExceeded(reply.status()))
    return reply.status();
  return SignAlone(client_, options, digest, deadline);
}

}  // namespace rnsign
