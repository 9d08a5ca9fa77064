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
  Timer timer;
  std::map<uint64_t, std::weak_ptr<Call>> waiting;  // In the order in which they came.
  size_t most_items = FullBatch();  // Halved by a refusal, and doubled by a success.
  size_t in_flight = 0;
  Time last_sent;
  Time refused_until;
  bool is_pumping_soon = false;
};

struct Batcher::Call {
  ~Call() { lane->waiting.erase(number); }

  uint64_t number;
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
    lane->batcher.PumpSoon(lane);
  }

  std::shared_ptr<Lane> lane;
  std::vector<std::weak_ptr<Call>> calls;
  Client::Canceller cancel;  // Null once it is answered.
};

Batcher::Ticket Batcher::Sign(const SignOptions& options, std::string_view digest, Callback done) {
  const std::shared_ptr<Lane> lane = LaneFor(options);
  auto call = std::make_shared<Call>(++calls_, std::string(digest), options.key_fingerprint,
                                     std::move(done), lane);
  lane->waiting.emplace_hint(lane->waiting.end(), call->number, call);
  PumpSoon(lane);
  return call;
}

std::shared_ptr<Batcher::Lane> Batcher::LaneFor(const SignOptions& options) {
  const auto [entry, is_new] =
      lanes_.try_emplace({options.key, options.key_version, options.algorithm, options.priority});
  if (!is_new) return entry->second.lock();
  SignOptions shared = options;
  shared.key_fingerprint.clear();  // Each call checks its own.
  auto lane = std::make_shared<Lane>(*this, entry, std::move(shared), Timer(*loop_));
  entry->second = lane;
  return lane;
}

void Batcher::PumpSoon(const std::shared_ptr<Lane>& lane) {
  if (lane->waiting.empty() || std::exchange(lane->is_pumping_soon, true)) return;
  asio::post(*loop_, IfAlive(lane, [this](const std::shared_ptr<Lane>& ready) {
    ready->is_pumping_soon = false;
    Pump(ready);
  }));
}

void Batcher::Pump(const std::shared_ptr<Lane>& lane) {
  const Time now = Clock().Now();
  while (!lane->waiting.empty()) {
    const bool is_full =
        lane->most_items == lane->FullBatch() && lane->waiting.size() >= lane->most_items;
    // The batches ahead may be stuck on a replica that has died, so they hold others only so long.
    const bool is_held = lane->in_flight >= Merger::kWindow && !is_full;
    const Time due =
        std::max(lane->refused_until, is_held ? lane->last_sent + Merger::kLongestHold : now);
    if (due <= now) {
      Send(lane, now);
      continue;
    }
    if (lane->timer.expiry() == due) return;
    lane->timer.expires_at(due);
    return lane->timer.async_wait(
        IfAlive(lane, [this](const auto& held, boost::system::error_code error) {
          if (!error) Pump(held);
        }));
  }
}

void Batcher::Send(const std::shared_ptr<Lane>& lane, Time now) {
  ++lane->in_flight;
  lane->last_sent = now;
  const auto batch = std::make_shared<Batch>(lane);
  std::string digests;
  while (!lane->waiting.empty() && batch->calls.size() < lane->most_items) {
    const std::shared_ptr<Call> call(lane->waiting.extract(lane->waiting.begin()).mapped());
    call->batch = batch;
    batch->calls.push_back(call);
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
  const Time now = Clock().Now();
  const std::optional<std::chrono::milliseconds> delay = RetryHint(reply.status());
  if (delay) {
    // Smaller batches then take turns at the quota with those of other keys.
    lane.most_items = CeilDiv(batch.calls.size(), 2);
    lane.refused_until = now + std::max(*delay, std::chrono::milliseconds(1));
    on_delay_(lane.options, reply.status());
  } else {
    lane.most_items = std::min(2 * lane.most_items, lane.FullBatch());
  }

  for (size_t i = 0; i < batch.calls.size(); ++i) {
    const std::shared_ptr<Call> call = batch.calls[i].lock();
    if (!call) continue;
    call->batch = nullptr;
    if (delay && now - call->start < signer_.options().retry_for) {
      lane.waiting.emplace(call->number, call);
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
