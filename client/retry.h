// Whether a call that has failed is sent again, and when.
#pragma once

#include "client/client.h"

namespace rnsign {

enum class CallKind : uint8_t {
  kQuery,       // Waits for a server that is lost. A busy server's refusal is the caller's to see.
  kSignature,   // Waits for a busy server too.
  kFirstBatch,  // And for a quota, however long that takes.
  kLaterBatch,  // And for a handshake to work again, because a job that has begun has more to lose.
};

inline bool IsServerLost(const absl::Status& status) {
  return absl::IsUnavailable(status) && !RetryHint(status).has_value();
}

inline bool IsOverQuota(const absl::Status& status) {
  return absl::IsResourceExhausted(status) && RetryHint(status).has_value();
}

// For the failures of one call. It takes the time as an argument, and leaves waiting to its caller.
class Retry {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  Retry(Client& client, CallKind kind) : client_(client), kind_(kind) {}

  // Gives the pause before the next try, or the error with which the call ends.
  absl::StatusOr<std::chrono::milliseconds> PauseAfter(const absl::Status& failure, TimePoint now);
  // Sleeps for that pause, or gives that error.
  absl::Status WaitAfter(const absl::Status& failure);

 private:
  absl::StatusOr<std::chrono::milliseconds> Decide(const absl::Status& failure, TimePoint now);
  std::chrono::milliseconds Patience() const;
  bool IsHopeless(const Diagnosis& diagnosis) const;

  Client& client_;
  const CallKind kind_;
  std::optional<TimePoint> failing_since_;
  std::chrono::milliseconds pause_{1};
  bool is_diagnosed_ = false;
};

}  // namespace rnsign
