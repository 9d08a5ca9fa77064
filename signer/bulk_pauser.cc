#include "signer/bulk_pauser.h"

#include <algorithm>

namespace rnsign {
namespace {

constexpr double kMaxStride = 256;

}  // namespace

Seconds BulkPauser::Run(absl::FunctionRef<void()> turn, bool offers_core) {
  offers_core_ = offers_core;
  paused_ = {};
  stride_ = 1;
  points_ = 0;
  stride_began_ = clock_.Now();
  pause_handler = this;
  turn();
  pause_handler = nullptr;
  return paused_;
}

void BulkPauser::Release() {
  if (--holds_ == 0) holds_.notify_one();
}

void BulkPauser::AtPausePoint() {
  if (holds_.load(std::memory_order_relaxed) > 0) SleepWhileHeld();
  if (offers_core_ && ++points_ == stride_) OfferCoreIfDue();
}

void BulkPauser::SleepWhileHeld() {
  const Time start = clock_.Now();
  for (int holds = holds_; holds > 0; holds = holds_) holds_.wait(holds);
  const Time::duration slept = clock_.Now() - start;
  paused_ += slept;
  stride_began_ += slept;
}

void BulkPauser::OfferCoreIfDue() {
  const Time now = clock_.Now();
  const Seconds elapsed = std::max(now - stride_began_, Time::duration(1));
  stride_ = static_cast<size_t>(
      std::clamp(static_cast<double>(stride_) * kOfferInterval / elapsed, 1.0, kMaxStride));
  points_ = 0;
  stride_began_ = now;
  // Much more than the interval means that the thread lost its core, which earns nothing.
  credit_ = std::min(credit_ + kGivenPerSigned * std::min(elapsed, 2 * kOfferInterval), kMaxCredit);
  if (credit_ <= Seconds::zero()) return;
  offer_core_();
  stride_began_ = clock_.Now();
  paused_ += stride_began_ - now;
  // One long stop, as when a container is throttled, must not end the offers for long.
  credit_ = std::max(credit_ - Seconds(stride_began_ - now), -kMaxCredit);
}

}  // namespace rnsign
