// A client that signs nothing, for the tests of what merges calls.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>

#include "client/client.h"
#include "core/hash.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {

// Keeps each request until the test answers it. A digest is its own signature.
class HoldingClient final : public Client {
 public:
  struct Request {
    size_t items() const { return digests.size() / DigestBytes(options.algorithm); }
    SignedBatch Echo() const {
      return {.signature_bytes = DigestBytes(options.algorithm),
              .signatures = digests,
              .key_fingerprint = "real"};
    }
    void Answer(absl::StatusOr<SignedBatch> reply) {
      if (!is_answered.exchange(true)) done(std::move(reply));
    }

    SignOptions options;
    Bytes digests;
    Callback done;
    std::atomic<bool> is_answered = false;
    std::atomic<bool> is_cancelled = false;
  };

  explicit HoldingClient(std::chrono::milliseconds timeout,
                         std::chrono::milliseconds retry_for = std::chrono::hours(1))
      : Client({.timeout = timeout, .retry_for = retry_for}) {}

  absl::StatusOr<PublicKeyInfo> GetPublicKey(const std::string& /*key*/,
                                             uint32_t /*version*/) override {
    return PublicKeyInfo{};
  }
  absl::StatusOr<std::vector<KeyInfo>> ListKeys() override { return std::vector<KeyInfo>(); }
  absl::StatusOr<SignedBatch> BlindSign(
      const SignOptions& /*options*/, std::span<const std::string> /*blinded_messages*/) override {
    return SignedBatch{};
  }

  Canceller SubmitDigests(const SignOptions& options, ByteView digests, Callback done) override {
    const std::scoped_lock lock(mutex_);
    Request& request =
        requests_.emplace_back(options, Bytes(digests.begin(), digests.end()), std::move(done));
    if (answers_all_) request.Answer(request.Echo());
    arrived_.notify_all();
    return [&request] { request.is_cancelled = true; };
  }

  // Waits for the request with that number, from 0.
  Request& At(size_t number) {
    std::unique_lock lock(mutex_);
    REQUIRE(arrived_.wait_for(lock, std::chrono::minutes(1),
                              [&] { return requests_.size() > number; }));
    return requests_[number];
  }
  size_t count() {
    const std::scoped_lock lock(mutex_);
    return requests_.size();
  }
  // Those so far, and all that are to come.
  void AnswerAll() {
    const std::scoped_lock lock(mutex_);
    answers_all_ = true;
    for (Request& request : requests_) request.Answer(request.Echo());
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Request> requests_;
  bool answers_all_ = false;
};

}  // namespace rnsign::testing
