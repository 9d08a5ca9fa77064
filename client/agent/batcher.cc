#include "client/agent/batcher.h"

#include "client/merger.h"

namespace rnsign::agent {

// A call owns its batch, and both own their lane, so each goes when nobody waits for it.
struct Batcher::Call {
  std::string digest;
  Callback done;
  std::shared_ptr<Lane> lane;
  std::shared_ptr<Batch> batch;  // Null while the call gathers.
};

struct Batcher::Lane {
  ~Lane() { batcher.lanes_.erase(entry); }

  Batcher& batcher;
  const decltype(lanes_)::iterator entry;
  const SignOptions options;
  Timer hold;
  std::vector<std::weak_ptr<Call>> gathered;
  size_t in_flight = 0;
  bool is_sending_soon = false;
};

struct Batcher::Batch {
  ~Batch() {
    if (cancel) cancel();
    if (--lane->in_flight < Merger::kWindow) lane->batcher.SendSoon(lane);
  }

  std::shared_ptr<Lane> lane;
  std::vector<std::weak_ptr<Call>> calls;
  Client::Canceller cancel;  // Null once it is answered.
};

Batcher::Ticket Batcher::Sign(const SignOptions& options, std::string_view digest, Callback done) {
  const std::shared_ptr<Lane> lane = LaneFor(options);
  auto call = std::make_shared<Call>(std::string(digest), std::move(done), lane);
  lane->gathered.push_back(call);
  const bool is_urgent = options.priority == Priority::kLatency;
  if (lane->gathered.size() == (is_urgent ? Merger::kMostUrgentItems : Merger::kMostBulkItems)) {
    Send(lane, std::exchange(lane->gathered, {}));
  } else if (lane->in_flight < Merger::kWindow) {
    SendSoon(lane);
  } else if (lane->gathered.size() == 1) {
    // The batches ahead may be stuck on a replica that has died.
    lane->hold.expires_after(Merger::kLongestHold);
    lane->hold.async_wait(IfAlive(lane, [this](const auto& held, boost::system::error_code error) {
      if (!error) SendSoon(held);
    }));
  }
  return call;
}

std::shared_ptr<Batcher::Lane> Batcher::LaneFor(const SignOptions& options) {
  const Route route(options.key, options.key_version, options.key_fingerprint, options.algorithm,
                    options.priority);
  const auto [entry, is_new] = lanes_.try_emplace(route);
  if (!is_new) return entry->second.lock();
  auto lane = std::make_shared<Lane>(*this, entry, options, Timer(*loop_));
  entry->second = lane;
  return lane;
}

void Batcher::SendSoon(const std::shared_ptr<Lane>& lane) {
  if (lane->gathered.empty() || std::exchange(lane->is_sending_soon, true)) return;
  asio::post(*loop_, IfAlive(lane, [this](const std::shared_ptr<Lane>& ready) {
    ready->is_sending_soon = false;
    Send(ready, std::exchange(ready->gathered, {}));
  }));
}

void Batcher::Send(const std::shared_ptr<Lane>& lane,
                   const std::vector<std::weak_ptr<Call>>& calls) {
  ++lane->in_flight;
  const auto batch = std::make_shared<Batch>(lane);
  std::string digests;
  for (const std::weak_ptr<Call>& weak : calls) {
    const std::shared_ptr<Call> call = weak.lock();
    if (!call) continue;
    call->batch = batch;
    batch->calls.push_back(call);
    digests += call->digest;
  }
  if (digests.empty()) return;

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
  // A quota may have room for some of the calls, and not for all.
  const bool goes_singly = absl::IsResourceExhausted(reply.status()) && batch.calls.size() > 1;
  for (size_t i = 0; i < batch.calls.size(); ++i) {
    const std::shared_ptr<Call> call = batch.calls[i].lock();
    if (!call) continue;
    call->batch = nullptr;
    if (goes_singly) {
      Send(batch.lane, {call});
    } else {
      call->done(reply.ok() ? reply->Item(i) : reply.status());
    }
  }
}

}  // namespace rnsign::agent
