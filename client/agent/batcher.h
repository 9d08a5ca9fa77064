// Makes single signatures share a request, by the rules of client/merger.h. That one borrows its
// callers' threads. This one runs on the event loop, where a waiting call costs no thread.
// Calls that a quota or a full server puts off keep their place in line.
#pragma once

#include <map>
#include <tuple>

#include "client/agent/event_loop.h"
#include "client/client.h"
#include "signer/clock.h"

namespace rnsign::agent {

// It outlives its calls.
class Batcher {
 public:
  using Callback = std::function<void(absl::StatusOr<ByteView> signature)>;
  // To drop it is to give the call up. A batch is cancelled when all of its calls are given up.
  using Ticket = std::shared_ptr<void>;

  using OnDelay = std::function<void(const SignOptions&, const absl::Status& refusal)>;

  Batcher(EventLoop loop, Client& signer, OnDelay on_delay)
      : loop_(std::move(loop)), signer_(signer), on_delay_(std::move(on_delay)) {}

  // `done` is called later, on the loop. A refusal that says when to try again is waited out, for
  // up to the client's `retry_for`.
  // Needs: `digest` is as long as the algorithm's hash.
  [[nodiscard]] Ticket Sign(const SignOptions& options, std::string_view digest, Callback done);

 private:
  struct Call;
  struct Lane;
  struct Batch;
  using Route = std::tuple<std::string, uint32_t, Algorithm, Priority>;

  std::shared_ptr<Lane> LaneFor(const SignOptions& options);
  // Sends what may leave, once the loop has read whatever else has arrived.
  void PumpSoon(const std::shared_ptr<Lane>& lane);
  // Sends what may leave, and sets the lane's timer for the rest.
  void Pump(const std::shared_ptr<Lane>& lane);
  void Send(const std::shared_ptr<Lane>& lane, Time now);
  void Deliver(const Batch& batch, const absl::StatusOr<SignedBatch>& reply);

  const EventLoop loop_;
  Client& signer_;
  const OnDelay on_delay_;
  uint64_t calls_ = 0;
  std::map<Route, std::weak_ptr<Lane>> lanes_;  // Only those with calls.
};

}  // namespace rnsign::agent
