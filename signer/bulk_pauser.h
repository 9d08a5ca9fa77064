// Makes the bulk turns of one CPU slot give way to urgent calls, at their engines' pause points.
//
// A lower priority for the thread would not do. An unprivileged process cannot raise it again, so
// other programs would starve the thread, possibly while it holds a lock that urgent calls need.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "core/engine.h"
#include "signer/clock.h"

namespace rnsign {

class BulkPauser final : private PauseHandler {
 public:
  // A turn offers its core this often to threads that wait for it, such as gRPC's. Linux would
  // leave them waiting until its next tick, which can be 4 ms away.
  static constexpr Seconds kOfferInterval{100e-6};
  // Other programs may take up the offers too, so the time that is given away is limited to this
  // part of the time spent signing. No more than `kMaxCredit` of it is saved up.
  static constexpr double kGivenPerSigned = 0.5;
  static constexpr Seconds kMaxCredit{0.02};

  explicit BulkPauser(const Clock& clock,
                      std::function<void()> offer_core = std::this_thread::yield)
      : clock_(clock), offer_core_(std::move(offer_core)) {}

  // Runs `turn` on this thread, and returns for how long it stood still. For one thread at a time.
  Seconds Run(absl::FunctionRef<void()> turn, bool offers_core);

  // The turn sleeps at its next pause point, until each `Hold` has had its `Release`. Any thread
  // may call these.
  void Hold() { ++holds_; }
  void Release();

 private:
  void AtPausePoint() override;
  void SleepWhileHeld();
  void OfferCoreIfDue();

  const Clock& clock_;
  const std::function<void()> offer_core_;
  std::atomic<int> holds_ = 0;

  // The running thread's.
  bool offers_core_ = false;
  Seconds paused_{};
  Seconds credit_ = kMaxCredit;
  // Pause points can be a microsecond apart, so only every `stride_`th one reads the clock.
  size_t stride_ = 1;
  size_t points_ = 0;
  Time stride_began_;
};

}  // namespace rnsign
