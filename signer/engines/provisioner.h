// Gets engines ready before they are offered work: times them, and builds and tests keys' tables.
#pragma once

#include <array>
#include <functional>
#include <set>
#include <stop_token>

#include "core/mutex.h"
#include "signer/engines/quarantine.h"

namespace rnsign {

// Each method does only what is still missing, so it may be called again after any change. Building
// tables is not constant-time, so none of them may run on a thread that serves calls.
// Safe to use from many threads.
class Provisioner {
 public:
  using Keys = std::span<const std::shared_ptr<SigningKey>>;

  // Enough to make launches few, and few enough to spread the building of tables over cores.
  static constexpr size_t kKeysPerTest = 32;

  // A key gets tables on every engine that is `named`. `on_fault` must set the engine aside before
  // it returns.
  Provisioner(std::set<std::string> named, Quarantine& quarantine,
              std::function<void(const Fault&)> on_fault)
      : named_(std::move(named)), quarantine_(quarantine), on_fault_(std::move(on_fault)) {}

  // Times the instances that are in service at that size, and logs their costs. The best of
  // `rounds` is kept. Needs: the instances are all on the CPU, or all on GPUs.
  void Measure(std::vector<EngineInstance*> instances, KeySize size, int rounds,
               const std::stop_token& stop);

  // Gives each key tested tables on those of the instances that could carry its traffic. A key that
  // fails on one is set aside there, and the next best takes its place. Returns a failure on a
  // named engine, if there was one.
  absl::Status PrepareKeys(std::span<EngineInstance* const> instances, Keys keys, size_t threads,
                           const std::stop_token& stop);

 private:
  // Keys of one size that are tested in one launch.
  struct KeyBatch {
    EngineInstance* instance;
    std::vector<std::shared_ptr<SigningKey>> keys;
  };
  struct Measured {
    Mutex mutex;  // Held while measuring.
    std::set<const EngineInstance*> instances RNSIGN_GUARDED_BY(mutex);
  };

  std::vector<EngineInstance*> WantedFor(const SigningKey& key,
                                         std::span<EngineInstance* const> instances) const;
  std::vector<KeyBatch> FindMissing(std::span<EngineInstance* const> instances, Keys keys) const;
  absl::Status Prepare(const KeyBatch& batch);

  const std::set<std::string> named_;
  Quarantine& quarantine_;
  const std::function<void(const Fault&)> on_fault_;
  // Apart, so that the CPU never waits for a GPU.
  std::array<Measured, kKeySizeCount> on_cpu_, on_gpus_;
};

}  // namespace rnsign
