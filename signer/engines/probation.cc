#include "signer/engines/probation.h"

#include <algorithm>

#include "core/log.h"

namespace rnsign {
namespace {

constexpr Seconds kLongestInterval(60);

absl::Status LostMeanwhile() { return absl::InternalError("another launch on it failed"); }

}  // namespace

Probation::Probation(Seconds first_retest, std::function<void()> on_change)
    : first_retest_(first_retest),
      on_change_(std::move(on_change)),
      thread_([this](const std::stop_token& stop) { Attend(stop); }) {}

void Probation::Stop() {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void Probation::SetAsideFor(Station& station, const std::shared_ptr<SigningKey>& key) {
  if (!key->SetAside(station.index())) return;
  Log(Severity::kError, station.Label(), " is set aside for ", key->Label());
  Schedule({&station, key->size(), key, Case::Step::kDiagnose, first_retest_}, {});
  on_change_();
}

void Probation::SetAside(Station& station, KeySize size, const absl::Status& cause) {
  const bool needs_restart = station.engine().NeedsRestart();
  if (station.SetAside()) {
    Log(Severity::kError, station.Label(), " is set aside for all keys: ", cause.message());
    if (!needs_restart)
      Schedule({&station, size, {}, Case::Step::kRetestEngine, first_retest_ * 2}, first_retest_);
    on_change_();
  }
  const std::scoped_lock lock(mutex_);
  if (!needs_restart || !lost_gpus_.insert(station.gpu()).second) return;
  Log(Severity::kError, station.gpu() ? absl::StrCat("GPU ", *station.gpu()) : station.name(),
      " cannot be used again until this process is restarted, and other GPUs may fail with it: ",
      cause.message());
}

void Probation::Schedule(Case next, Seconds delay) {
  const std::scoped_lock lock(mutex_);
  cases_.emplace(After(std::chrono::steady_clock::now(), delay), std::move(next));
  changed_.notify_one();
}

void Probation::Attend(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [&] { return !cases_.empty(); })) return;
    const Time due = cases_.begin()->first;
    const bool overtaken =
        changed_.wait_until(lock, stop, due, [&] { return cases_.begin()->first < due; });
    if (overtaken || stop.stop_requested()) continue;
    Case current = std::move(cases_.extract(cases_.begin()).mapped());
    lock.unlock();

    if (Hear(current)) continue;
    const Seconds delay = current.interval;
    current.interval = std::min(2 * delay, std::max(delay, kLongestInterval));
    Schedule(std::move(current), delay);
  }
}

bool Probation::Hear(Case& current) {
  Station& station = *current.station;
  const absl::Status verdict = Retest(current);
  if (station.engine().NeedsRestart()) {
    SetAside(station, current.size, verdict.ok() ? LostMeanwhile() : verdict);
    return true;
  }
  if (current.step == Case::Step::kDiagnose) {
    if (!verdict.ok()) SetAside(station, current.size, verdict);
    current.step = Case::Step::kRetestKey;
    return false;
  }
  if (verdict.ok()) on_change_();
  return verdict.ok();
}

absl::Status Probation::Retest(Case& current) {
  Station& station = *current.station;
  if (station.engine().NeedsRestart()) return LostMeanwhile();
  if (current.step == Case::Step::kRetestKey) {
    const std::shared_ptr<SigningKey> key = current.key.lock();
    if (!key) return absl::OkStatus();
    RNSIGN_ASSIGN(const std::vector<bool> passed, station.Admit({&key, 1}));
    if (!passed.front()) return absl::InternalError("it failed to sign and verify");
    Log(Severity::kInfo, station.Label(), " has passed again, and serves ", key->Label());
    key->Reinstate(station.index());
    return absl::OkStatus();
  }

  RNSIGN_TRY(station.Test(current.size));
  if (current.step == Case::Step::kRetestEngine) {
    Log(Severity::kInfo, station.Label(), " has passed again, and is back in service");
    station.Reinstate();
  }
  return absl::OkStatus();
}

}  // namespace rnsign
