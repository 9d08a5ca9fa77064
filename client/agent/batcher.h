// Makes single signatures share a request, by the rules of client/merger.h. That one borrows its
// callers' threads. This one runs on the event loop, where a waiting call costs no thread.
// While a quota or a full server puts calls off, all wait in one line, whatever their keys.
#pragma once

#include <map>
#include <tuple>

#include "client/agent/event_loop.h"
#include "client/client.h"
#include "signer/clock.h"

namespace rnsign::agent {

// It outlives its calls, and the loop does not run once it has gone.
class Batcher {
 public:
  using Callback = std::function<void(absl::StatusOr<ByteView> signature)>;
  // To drop it is to give the call up. A batch is cancelled when all of its calls are given up.
  using Ticket = std::shared_ptr<void>;

  using OnDelay = std::function<void(const SignOptions&, const absl::Status& refusal)>;

  Batcher(EventLoop loop, Client& signer, OnDelay on_delay)
      : loop_(std::move(loop)), signer_(signer), on_delay_(std::move(on_delay)), timer_(*loop_) {}

  // `done` is called later, on the loop. A refusal that says when to try again is waited out, for
  // up to the client's `retry_for`.
  // Needs: `digest` is as long as the algorithm's hash.
  [[nodiscard]] Ticket Sign(const SignOptions& options, std::string_view digest, Callback done);

 private:
  struct Call;
  struct Lane;
  struct Batch;
  using Route = std::tuple<std::string, uint32_t, Algorithm, Priority>;

  // It begins with a refusal, and ends when nothing waits or a full batch would pass again.
  struct Throttle {
    absl::Status refusal;
    Time until;
    size_t most_items;  // Halved by a refusal, and doubled by a success.
  };

  std::shared_ptr<Lane> LaneFor(const SignOptions& options);
  // Those in which calls wait.
  std::vector<std::shared_ptr<Lane>> WaitingLanes() const;

  // Sends what may leave, once the loop has read whatever else has arrived.
  void PumpSoon();
  void Pump();
  // These two send what may leave, and give the time at which to look again.
  Time PumpFreely(const std::shared_ptr<Lane>& lane, Time now);
  Time PumpThrottled(Time now);
  // Fails the calls that have waited for `retry_for`.
  void FailOverdue(Time now);

  void Send(const std::shared_ptr<Lane>& lane, size_t most_items, Time now);
  void Deliver(const Batch& batch, const absl::StatusOr<SignedBatch>& reply);

  const EventLoop loop_;
  Client& signer_;
  const OnDelay on_delay_;
  Timer timer_;
  bool is_pumping_soon_ = false;
  uint64_t calls_ = 0;
  size_t in_flight_ = 0;
  Time last_sent_;
  std::optional<Throttle> throttle_;
  std::map<Route, std::weak_ptr<Lane>> lanes_;  // Only those with calls.
};

}  // namespace rnsign::agent
