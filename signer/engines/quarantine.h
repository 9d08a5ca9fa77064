// Sets an engine aside after a fault, and tests it on a thread of its own until it passes again.
// One that needs a new process is not tested.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <set>
#include <thread>

#include "core/mutex.h"
#include "signer/engines/engine_instance.h"

namespace rnsign {

// Safe to use from many threads. Instances must outlive it.
class Quarantine {
 public:
  // `on_change` runs whenever an engine has left service or returned to it, for any key.
  Quarantine(Seconds first_retest, std::function<void()> on_change);

  // Waits for a test that is under way, and starts no more.
  void Stop();

  // For one key, and for all if the engine's known-answer test then fails too.
  void SetAsideFor(EngineInstance& instance, const std::shared_ptr<SigningKey>& key);
  // For all keys, until it passes at that size.
  void SetAside(EngineInstance& instance, KeySize size, const absl::Status& cause);

 private:
  struct Retest {
    EngineInstance* instance;
    KeySize size;
    std::weak_ptr<SigningKey> key;
    enum class Step : uint8_t { kDiagnose, kRetestKey, kRetestEngine } step;
    Seconds interval;
  };

  void Schedule(Retest next, Seconds delay);
  void RunRetests(const std::stop_token& stop);
  // Returns whether no further retest is needed.
  bool TryToReinstate(Retest& retest);
  // Returns the cause if it fails.
  absl::Status RunTest(Retest& retest);

  Seconds first_retest_;
  const std::function<void()> on_change_;
  Mutex mutex_;
  std::multimap<Time, Retest> retests_ RNSIGN_GUARDED_BY(mutex_);
  std::set<std::optional<int>> lost_gpus_ RNSIGN_GUARDED_BY(mutex_);  // Those logged as lost.
  std::condition_variable_any changed_;
  std::jthread thread_;
};

}  // namespace rnsign
