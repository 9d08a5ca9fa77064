#include "signer/engines/quarantine.h"

#include <algorithm>

#include "core/log.h"

namespace rnsign {
namespace {

constexpr Seconds kLongestInterval(60);

absl::Status LostMeanwhile() { return absl::InternalError("another launch on it failed"); }

}  // namespace

Quarantine::Quarantine(Seconds first_retest, std::function<void()> on_change)
    : first_retest_(first_retest),
      on_change_(std::move(on_change)),
      thread_([this](const std::stop_token& stop) { RunRetests(stop); }) {}

void Quarantine::Stop() {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void Quarantine::SetAsideFor(EngineInstance& instance, const std::shared_ptr<SigningKey>& key) {
  if (!key->SetAside(instance.index())) return;
  Log(Severity::kError, instance.Label(), " is set aside for ", key->Label());
  Schedule({&instance, key->size(), key, Retest::Step::kDiagnose, first_retest_}, {});
  on_change_();
}

void Quarantine::SetAside(EngineInstance& instance, KeySize size, const absl::Status& cause) {
  const bool needs_restart = instance.engine().NeedsRestart();
  if (instance.SetAside()) {
    Log(Severity::kError, instance.Label(), " is set aside for all keys: ", cause.message());
    if (!needs_restart)
      Schedule({&instance, size, {}, Retest::Step::kRetestEngine, first_retest_ * 2},
               first_retest_);
    on_change_();
  }
  const MutexLock lock(mutex_);
  if (!needs_restart || !lost_gpus_.insert(instance.gpu()).second) return;
  Log(Severity::kError, instance.gpu() ? absl::StrCat("GPU ", *instance.gpu()) : instance.name(),
      " cannot be used again until this process is restarted, and other GPUs may fail with it: ",
      cause.message());
}

void Quarantine::Schedule(Retest next, Seconds delay) {
  const MutexLock lock(mutex_);
  retests_.emplace(After(std::chrono::steady_clock::now(), delay), std::move(next));
  changed_.notify_one();
}

void Quarantine::RunRetests(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    MutexLock lock(mutex_);
    if (!changed_.wait(lock, stop, [&]() RNSIGN_REQUIRES(mutex_) { return !retests_.empty(); }))
      return;
    const Time due = retests_.begin()->first;
    const bool overtaken = changed_.wait_until(
        lock, stop, due, [&]() RNSIGN_REQUIRES(mutex_) { return retests_.begin()->first < due; });
    if (overtaken || stop.stop_requested()) continue;
    Retest retest = std::move(retests_.extract(retests_.begin()).mapped());
    lock.Unlock();

    if (TryToReinstate(retest)) continue;
    const Seconds delay = retest.interval;
    retest.interval = std::min(2 * delay, std::max(delay, kLongestInterval));
    Schedule(std::move(retest), delay);
  }
}

bool Quarantine::TryToReinstate(Retest& retest) {
  EngineInstance& instance = *retest.instance;
  const absl::Status verdict = RunTest(retest);
  if (instance.engine().NeedsRestart()) {
    SetAside(instance, retest.size, verdict.ok() ? LostMeanwhile() : verdict);
    return true;
  }
  if (retest.step == Retest::Step::kDiagnose) {
    if (!verdict.ok()) SetAside(instance, retest.size, verdict);
    retest.step = Retest::Step::kRetestKey;
    return false;
  }
  if (verdict.ok()) on_change_();
  return verdict.ok();
}

absl::Status Quarantine::RunTest(Retest& retest) {
  EngineInstance& instance = *retest.instance;
  if (instance.engine().NeedsRestart()) return LostMeanwhile();
  if (retest.step == Retest::Step::kRetestKey) {
    const std::shared_ptr<SigningKey> key = retest.key.lock();
    if (!key) return absl::OkStatus();
    RNSIGN_ASSIGN(const std::vector<bool> passed, instance.LoadKeys({&key, 1}));
    if (!passed.front()) return absl::InternalError("it failed to sign and verify");
    Log(Severity::kInfo, instance.Label(), " has passed again, and serves ", key->Label());
    key->Reinstate(instance.index());
    return absl::OkStatus();
  }

  RNSIGN_TRY(instance.Test(retest.size));
  if (retest.step == Retest::Step::kRetestEngine) {
    Log(Severity::kInfo, instance.Label(), " has passed again, and is back in service");
    instance.Reinstate();
  }
  return absl::OkStatus();
}

}  // namespace rnsign
