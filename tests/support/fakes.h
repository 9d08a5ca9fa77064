// A clock and an engine that a test controls.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "cpu/engines.h"
#include "signer/platform.h"
#include "signer/signer.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {

class FakeClock final : public Clock {
 public:
  Time Now() const override { return Time(Time::duration(ticks_)); }
  Seconds ThreadTime() const override { return Now().time_since_epoch(); }
  void Advance(Seconds time) { ticks_ += std::chrono::duration_cast<Time::duration>(time).count(); }

 private:
  std::atomic<int64_t> ticks_ = 0;
};

// Makes real signatures on another engine, in made-up time, with the faults that it is told to
// have.
class FakeEngine final : public Engine {
 public:
  explicit FakeEngine(std::shared_ptr<Engine> real = cpu::OfferEngines().back().engine.value())
      : real_(std::move(real)) {}

  absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
    RNSIGN_TRY(real_->CapacityFor(size).status());
    return capacity;
  }

  std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
    auto tables = real_->Prepare(key);
    last_tables = tables.get();
    if (on_prepare) on_prepare(key);
    return tables;
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* partner) override {
    size_t rows = 0;
    for (const Task& task : tasks) rows += task.verdicts.size();
    if (std::unique_lock lock(mutex_); true) {
      batches_.push_back(rows);
      changed_.notify_all();
      changed_.wait(lock, [&] { return !held_ || std::exchange(steps_, false); });
    }
    if (clock) clock->Advance(wave_time * CeilDiv(rows, capacity.wave));
    if (on_sign) on_sign();
    if (is_lost || needs_restart) return absl::InternalError("the device is lost");
    if (tasks.size() > most_keys) return absl::ResourceExhaustedError("out of memory");
    RNSIGN_TRY(real_->Sign(tasks, partner));
    for (const Task& task : tasks) {
      if (skips_check) std::ranges::fill(task.verdicts, Verdict::kFailed);
    }
    return absl::OkStatus();
  }

  bool NeedsRestart() const override { return needs_restart; }

  // While held, a batch that reaches the engine stays there. Holding starts a new record.
  void Hold(bool held) {
    const std::scoped_lock lock(mutex_);
    held_ = held;
    if (held) batches_.clear();
    changed_.notify_all();
  }

  // Lets one held batch through.
  void Step() {
    const std::scoped_lock lock(mutex_);
    steps_ = true;
    changed_.notify_all();
  }

  // The size of each batch so far, once there are that many.
  std::vector<size_t> Batches(size_t at_least = 0) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::seconds(30), [&] { return batches_.size() >= at_least; });
    REQUIRE(batches_.size() >= at_least);
    return batches_;
  }

  Capacity capacity;
  std::shared_ptr<FakeClock> clock;
  Seconds wave_time{};
  std::atomic<bool> skips_check = false;
  std::atomic<bool> is_lost = false;
  std::atomic<bool> needs_restart = false;
  std::atomic<size_t> most_keys = SIZE_MAX;  // That one batch has room for.
  // On the engine's threads. Set them before it is in service.
  std::function<void(const PrivateKey&)> on_prepare;
  std::function<void()> on_sign;
  mutable std::atomic<KeyTables*> last_tables = nullptr;

 private:
  std::shared_ptr<Engine> real_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool held_ = false, steps_ = false;
  std::vector<size_t> batches_;
};

// Releases the engine when a test ends, however it ends.
class Held {
 public:
  explicit Held(FakeEngine& engine) : engine_(engine) { engine_.Hold(true); }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { Release(); }
  void Release() { engine_.Hold(false); }

 private:
  FakeEngine& engine_;
};

// For what another thread does in its own time.
inline bool Eventually(const std::function<bool()>& condition) {
  for (int attempt = 0; attempt < 30'000 && !condition(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return condition();
}

// A call whose messages are "0", "1" and so on.
struct Call {
  Call(Signer& signer, const SignOptions& options, size_t count, Time deadline = kNever,
       uint64_t caller = 0)
      : items(count) {
    const auto promise = std::make_shared<std::promise<absl::StatusOr<SignedBatch>>>();
    result = promise->get_future();
    std::string message;
    const auto item = [&](size_t i) { return AsBytes(message = std::to_string(i)); };
    ticket = signer.Submit(
        options, {ItemKind::kMessage, count, item}, {.deadline = deadline, .caller = caller},
        [promise](absl::StatusOr<SignedBatch> batch) { promise->set_value(std::move(batch)); });
  }

  bool answered() const { return result.wait_for(Seconds::zero()) == std::future_status::ready; }
  absl::StatusCode code() const { return result.get().status().code(); }

  void RequireSignedBy(const PublicKey& key, Algorithm algorithm = Algorithm::kRs256) const {
    const SignedBatch batch = Must(result.get());
    REQUIRE(batch.errors.empty());
    REQUIRE(batch.signatures.size() == items * key.bytes());
    REQUIRE(batch.size() == items);
    for (size_t i = 0; i < batch.size(); ++i) {
      REQUIRE(key.Verifies(algorithm, DigestOf(algorithm, std::to_string(i)), batch.signature(i)));
    }
  }

  size_t items;
  std::shared_future<absl::StatusOr<SignedBatch>> result;
  Signer::Ticket ticket;
};

inline EngineReport ReportOf(const Signer& signer, std::string_view name) {
  const std::vector<EngineReport> reports = signer.Engines();
  const auto report = std::ranges::find(reports, name, &EngineReport::name);
  REQUIRE(report != reports.end());
  return *report;
}

inline uint64_t FailedChecks(const Signer& signer) {
  uint64_t total = 0;
  for (const EngineReport& report : signer.Engines()) total += report.failed_checks;
  return total;
}

}  // namespace rnsign::testing
