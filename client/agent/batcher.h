// Makes single signatures share a request, by the rules of client/merger.h. That one borrows its
// callers' threads. This one runs on the event loop, where a waiting call costs no thread.
#pragma once

#include <map>
#include <tuple>

#include "client/agent/event_loop.h"
#include "client/client.h"

namespace rnsign::agent {

// It outlives its calls.
class Batcher {
 public:
  using Callback = std::function<void(absl::StatusOr<ByteView> signature)>;
  // To drop it is to give the call up. A batch is cancelled when all of its calls are given up.
  using Ticket = std::shared_ptr<void>;

  Batcher(EventLoop loop, Client& signer) : loop_(std::move(loop)), signer_(signer) {}

  // One try. `done` is called later, on the loop.
  // Needs: `digest` is as long as the algorithm's hash.
  [[nodiscard]] Ticket Sign(const SignOptions& options, std::string_view digest, Callback done);

 private:
  struct Call;
  struct Lane;
  struct Batch;
  using Route = std::tuple<std::string, uint32_t, std::string, Algorithm, Priority>;

  std::shared_ptr<Lane> LaneFor(const SignOptions& options);
  // Has the calls that have gathered sent, once the loop has read whatever else has arrived.
  void SendSoon(const std::shared_ptr<Lane>& lane);
  void Send(const std::shared_ptr<Lane>& lane, const std::vector<std::weak_ptr<Call>>& calls);
  void Deliver(const Batch& batch, const absl::StatusOr<SignedBatch>& reply);

  const EventLoop loop_;
  Client& signer_;
  std::map<Route, std::weak_ptr<Lane>> lanes_;  // Only those with calls.
};

}  // namespace rnsign::agent
