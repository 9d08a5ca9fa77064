// Sets an engine aside after a fault, and tests it on a thread of its own until it passes again.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "signer/station.h"

namespace rnsign {

// Safe to use from many threads. Stations must outlive it.
class Probation {
 public:
  explicit Probation(Seconds first_retest);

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

  Seconds first_retest_;
  std::mutex mutex_;
  std::multimap<Time, Case> cases_;  // Guarded by `mutex_`.
  std::condition_variable_any changed_;
  std::jthread thread_;
};

}  // namespace rnsign
