#include "signer/probation.h"

#include <algorithm>

#include "core/log.h"

namespace rnsign {
namespace {

constexpr Seconds kLongestInterval(60);

}  // namespace

Probation::Probation(Seconds first_retest)
    : first_retest_(first_retest), thread_([this](const std::stop_token& stop) { Attend(stop); }) {}

void Probation::SetAsideFor(Station& station, const std::shared_ptr<SigningKey>& key) {
  if (!key->SetAside(station.index())) return;
  Log(Severity::kError, station.Label(), " is set aside for ", key->Label());
  Schedule({&station, key->size(), key, Case::Step::kDiagnose, first_retest_}, {});
}

void Probation::SetAside(Station& station, KeySize size, const absl::Status& cause) {
  if (!station.SetAside()) return;
  Log(Severity::kError, station.Label(), " is set aside for all keys: ", cause.message());
  Schedule({&station, size, {}, Case::Step::kRetestEngine, first_retest_ * 2}, first_retest_);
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
  if (current.step == Case::Step::kRetestKey) {
    const std::shared_ptr<SigningKey> key = current.key.lock();
    if (!key) return true;

    const auto tables = station.Admit(std::array{key.get()});
    if (!tables.ok() || !tables->front()) return false;
    Log(Severity::kInfo, station.Label(), " has passed again, and serves ", key->Label());
    key->Reinstate(station.index());
    return true;
  }

  const absl::Status verdict = station.Test(current.size);
  if (current.step == Case::Step::kDiagnose) {
    if (!verdict.ok()) SetAside(station, current.size, verdict);
    current.step = Case::Step::kRetestKey;
    return false;
  }
  if (!verdict.ok()) return false;
  Log(Severity::kInfo, station.Label(), " has passed again, and is back in service");
  station.Reinstate();
  return true;
}

}  // namespace rnsign
