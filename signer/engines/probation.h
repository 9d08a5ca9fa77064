// Sets an engine aside after a fault, and tests it on a thread of its own until it passes again.
// One that needs a new process is not tested.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "signer/engines/station.h"

namespace rnsign {

// Safe to use from many threads. Stations must outlive it.
class Probation {
 public:
  // `on_change` runs whenever an engine has left service or returned to it, for any key.
  Probation(Seconds first_retest, std::function<void()> on_change);

  // Waits for a test that is under way, and starts no more.
  void Stop();

  // For one key, and for all if the engine's known-answer test then fails too.
  void SetAsideFor(Station& station, const std::shared_ptr<SigningKey>& key);
  // For all keys, until it passes at that size.
  void SetAside(Station& station, KeySize size, const absl::Status& cause);

 private:
  struct Case {
    Station* station;
    KeySize size;
    std::weak_ptr<SigningKey> key;
    enum class Step : uint8_t { kDiagnose, kRetestKey, kRetestEngine } step;
    Seconds interval;
  };

  void Schedule(Case next, Seconds delay);
  void Attend(const std::stop_token& stop);
  // Returns whether the case is closed.
  bool Hear(Case& current);
  // Returns the cause if it fails.
  absl::Status Retest(Case& current);

  Seconds first_retest_;
  const std::function<void()> on_change_;
  std::mutex mutex_;  // Guards the next two.
  std::multimap<Time, Case> cases_;
  std::set<std::optional<int>> lost_gpus_;  // Those whose need of a restart has been logged.
  std::condition_variable_any changed_;
  std::jthread thread_;
};

}  // namespace rnsign
