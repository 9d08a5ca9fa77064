#include "client/agent/batcher.h"

#include "client/merger.h"
#include "client/same_key.h"

namespace rnsign::agent {

// The calls of one route. A call owns its batch, and both own their lane, so each goes when nobody
// waits for it.
struct Batcher::Lane {
  ~Lane() { batcher.lanes_.erase(entry); }

  size_t FullBatch() const {
    return options.priority == Priority::kLatency ? Merger::kMostUrgentItems
                                                  : Merger::kMostBulkItems;
  }

  Batcher& batcher;
  const decltype(lanes_)::iterator entry;
  const SignOptions options;
  std::map<uint64_t, Call*> waiting;  // In the order in which they came.
  size_t in_flight = 0;
  Time last_sent;
};

struct Batcher::Call : std::enable_shared_from_this<Call> {
  ~Call() { lane->waiting.erase(number); }

  uint64_t number = 0;
  std::string digest;
  std::string fingerprint;
  Callback done;
  std::shared_ptr<Lane> lane;
  std::shared_ptr<Batch> batch;  // Null while the call waits.
  Time start = Clock().Now();
};

struct Batcher::Batch {
  ~Batch() {
    if (cancel) cancel();
    --lane->in_flight;
    --lane->batcher.in_flight_;
    lane->batcher.PumpSoon();
  }

  std::shared_ptr<Lane> lane;
  std::vector<std::weak_ptr<Call>> calls;
  Client::Canceller cancel;  // Null once it is answered.
};

Batcher::Ticket Batcher::Sign(const SignOptions& options, std::string_view digest, Callback done) {
  auto call = std::make_shared<Call>();
  call->number = ++calls_;
  call->digest = digest;
  call->fingerprint = options.key_fingerprint;
  call->done = std::move(done);
  call->lane = LaneFor(options);
  call->lane->waiting.emplace(call->number, call.get());
  PumpSoon();
  return call;
}

std::shared_ptr<Batcher::Lane> Batcher::LaneFor(const SignOptions& options) {
  const auto [entry, is_new] =
      lanes_.try_emplace({options.key, options.key_version, options.algorithm, options.priority});
  if (!is_new) return entry->second.lock();
  SignOptions shared = options;
  shared.key_fingerprint.clear();  // Each call checks its own.
  auto lane = std::make_shared<Lane>(*this, entry, std::move(shared));
  entry->second = lane;
  return lane;
}

std::vector<std::shared_ptr<Batcher::Lane>> Batcher::WaitingLanes() const {
  std::vector<std::shared_ptr<Lane>> waiting;
  for (const auto& [route, weak] : lanes_) {
    if (std::shared_ptr<Lane> lane(weak); !lane->waiting.empty())
      waiting.push_back(std::move(lane));
  }
  return waiting;
}

void Batcher::PumpSoon() {
  if (std::exchange(is_pumping_soon_, true)) return;
  asio::post(*loop_, [this] {
    is_pumping_soon_ = false;
    Pump();
  });
}

void Batcher::Pump() {
  const Time now = Clock().Now();
  Time due = kNever;
  if (throttle_) {
    due = PumpThrottled(now);
  } else {
    for (const std::shared_ptr<Lane>& lane : WaitingLanes())
      due = std::min(due, PumpFreely(lane, now));
  }
  if (due == kNever || due == timer_.expiry()) return;
  timer_.expires_at(due);
  timer_.async_wait([this](boost::system::error_code error) {
    if (!error) Pump();
  });
}

Time Batcher::PumpFreely(const std::shared_ptr<Lane>& lane, Time now) {
  while (!lane->waiting.empty()) {
    // The batches ahead may be stuck on a replica that has died, so they hold others only so long.
    const Time held_until = lane->last_sent + Merger::kLongestHold;
    if (lane->in_flight >= Merger::kWindow && lane->waiting.size() < lane->FullBatch() &&
        now < held_until)
      return held_until;
    Send(lane, lane->FullBatch(), now);
  }
  return kNever;
}

// One batch at a time, from the lane with the oldest call, so that none overtakes another.
Time Batcher::PumpThrottled(Time now) {
  FailOverdue(now);
  const std::vector<std::shared_ptr<Lane>> lanes = WaitingLanes();
  if (lanes.empty()) {
    if (in_flight_ == 0) throttle_.reset();
    return kNever;
  }
  const std::shared_ptr<Lane> oldest =
      std::ranges::min(lanes, {}, [](const auto& lane) { return lane->waiting.begin()->first; });
  const Time due =
      std::max(throttle_->until, in_flight_ > 0 ? last_sent_ + Merger::kLongestHold : now);
  if (now < due)
    return std::min(due, oldest->waiting.begin()->second->start + signer_.options().retry_for);
  Send(oldest, std::min(throttle_->most_items, oldest->FullBatch()), now);
  return now + Merger::kLongestHold;
}

void Batcher::FailOverdue(Time now) {
  for (const std::shared_ptr<Lane>& lane : WaitingLanes()) {
    auto& waiting = lane->waiting;
    while (!waiting.empty() && waiting.begin()->second->start + signer_.options().retry_for <= now)
      waiting.extract(waiting.begin()).mapped()->shared_from_this()->done(throttle_->refusal);
  }
}

void Batcher::Send(const std::shared_ptr<Lane>& lane, size_t most_items, Time now) {
  ++lane->in_flight;
  ++in_flight_;
  lane->last_sent = last_sent_ = now;
  const auto batch = std::make_shared<Batch>(lane);
  std::string digests;
  while (!lane->waiting.empty() && batch->calls.size() < most_items) {
    Call* call = lane->waiting.extract(lane->waiting.begin()).mapped();
    call->batch = batch;
    batch->calls.push_back(call->weak_from_this());
    digests += call->digest;
  }

  auto deliver = IfAlive(batch, [this](const auto& answered, const auto& reply) {
    answered->cancel = nullptr;
    Deliver(*answered, reply);
  });
  batch->cancel = signer_.SubmitDigests(
      lane->options, AsBytes(digests), [loop = loop_, deliver](absl::StatusOr<SignedBatch> reply) {
        asio::post(*loop, std::bind_front(deliver, std::move(reply)));
      });
}

void Batcher::Deliver(const Batch& batch, const absl::StatusOr<SignedBatch>& reply) {
  Lane& lane = *batch.lane;
  const std::optional<std::chrono::milliseconds> delay = RetryHint(reply.status());
  if (delay) {
    const Time until = Clock().Now() + std::max(*delay, std::chrono::milliseconds(1));
    throttle_ = {reply.status(), until, CeilDiv(batch.calls.size(), 2)};
    on_delay_(lane.options, reply.status());
  } else if (throttle_) {
    throttle_->most_items *= 2;
    if (throttle_->most_items > Merger::kMostBulkItems) throttle_.reset();
  }

  for (size_t i = 0; i < batch.calls.size(); ++i) {
    const std::shared_ptr<Call> call = batch.calls[i].lock();
    if (!call) continue;
    call->batch = nullptr;
    if (delay) {
      lane.waiting.emplace(call->number, call.get());
      continue;
    }
    const absl::Status status =
        reply.ok()
            ? CheckSameKey({.key = lane.options.key, .key_fingerprint = call->fingerprint}, *reply)
            : reply.status();
    call->done(status.ok() ? reply->Item(i) : status);
  }
}

}  // namespace rnsign::agent
