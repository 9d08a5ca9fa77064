#include "signer/engines/gpu_lock.h"

#include "tests/support/fakes.h"

namespace rnsign::testing {
namespace {

// A thread that takes the lock, and keeps it until it is told to end.
class LockUser {
 public:
  LockUser(GpuLock& lock, GpuLock::Use use)
      : thread_([this, &lock, use](const std::stop_token& stop) {
          const GpuLock::Guard guard(&lock, use);
          entered_ = true;
          Eventually([&] { return stop.stop_requested(); });
        }) {}

  bool has_entered() const { return entered_; }
  bool Enters() const {
    return Eventually([&] { return has_entered(); });
  }
  void End() { thread_.request_stop(); }

 private:
  std::atomic<bool> entered_ = false;
  std::jthread thread_;
};

TEST_CASE("A timed launch has its GPU to itself, and starves nobody", "[signer]") {
  using enum GpuLock::Use;
  GpuLock lock;
  const auto waiting = [&](size_t count) {
    return Eventually([&] { return lock.waiting() == count; });
  };
  LockUser running(lock, kBulk);
  REQUIRE(running.Enters());
  LockUser timed(lock, kTiming);
  REQUIRE(waiting(1));
  LockUser bulk(lock, kBulk);
  REQUIRE(waiting(2));

  // Urgent work goes ahead, but only while the timed launch could not have begun anyway.
  LockUser urgent(lock, kUrgent);
  REQUIRE(urgent.Enters());
  CHECK_FALSE(timed.has_entered());
  urgent.End();
  running.End();
  REQUIRE(timed.Enters());
  LockUser late_urgent(lock, kUrgent);
  REQUIRE(waiting(2));
  CHECK_FALSE(bulk.has_entered());

  LockUser next_timed(lock, kTiming);
  timed.End();
  REQUIRE(bulk.Enters());
  REQUIRE(late_urgent.Enters());
  CHECK_FALSE(next_timed.has_entered());
  bulk.End();
  late_urgent.End();
  CHECK(next_timed.Enters());
}

}  // namespace
}  // namespace rnsign::testing
