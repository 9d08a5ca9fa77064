#include "client/retry.h"

#include <algorithm>
#include <thread>

#include "core/status.h"

namespace rnsign {

absl::StatusOr<std::chrono::milliseconds> Retry::PauseAfter(const absl::Status& failure,
                                                            TimePoint now) {
  absl::StatusOr<std::chrono::milliseconds> pause = Decide(failure, now);
  if (const auto& listener = client_.options().on_retry; listener && pause.ok()) listener(failure);
  return pause;
}

absl::StatusOr<std::chrono::milliseconds> Retry::Decide(const absl::Status& failure,
                                                        TimePoint now) {
  constexpr std::chrono::milliseconds kLongestPause(500);
  const auto hint = RetryHint(failure);
  const bool is_lost = IsServerLost(failure);
  const bool is_busy = hint && kind_ != CallKind::kQuery;
  if (!is_lost && !is_busy) return failure;

  pause_ = std::min(2 * pause_, kLongestPause);
  const auto pause = std::max(pause_, hint.value_or(pause_));
  if (IsOverQuota(failure) && kind_ >= CallKind::kFirstBatch) {
    failing_since_.reset();
    return pause;
  }

  if (!failing_since_) failing_since_ = now;
  const auto waited = std::chrono::floor<std::chrono::milliseconds>(now - *failing_since_);
  const auto left = Patience() - waited;
  const bool is_over = left.count() <= 0;
  if (is_lost && (is_over || (!is_diagnosed_ && waited >= client_.TimeToRecover()))) {
    is_diagnosed_ = true;
    const Diagnosis diagnosis = client_.Diagnose(failure);
    if (is_over || IsHopeless(diagnosis)) return diagnosis.failure;
  }
  if (is_over) return failure;
  return std::min(pause, left);
}

absl::Status Retry::WaitAfter(const absl::Status& failure) {
  RNSIGN_ASSIGN(const auto pause, PauseAfter(failure, std::chrono::steady_clock::now()));
  std::this_thread::sleep_for(pause);
  return absl::OkStatus();
}

std::chrono::milliseconds Retry::Patience() const {
  const ClientOptions& options = client_.options();
  return kind_ == CallKind::kQuery ? std::min(options.retry_for, options.timeout)
                                   : options.retry_for;
}

bool Retry::IsHopeless(const Diagnosis& diagnosis) const {
  return (diagnosis.every_handshake_fails && kind_ != CallKind::kLaterBatch) ||
         (diagnosis.is_wrong_address && kind_ == CallKind::kQuery);
}

}  // namespace rnsign
