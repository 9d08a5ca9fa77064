// Brings engines into service, and keeps faulty ones out of it.
#pragma once

#include <deque>

#include "core/mutex.h"
#include "signer/engines/background_task.h"
#include "signer/engines/backlog.h"
#include "signer/engines/named_engines.h"
#include "signer/engines/provisioner.h"
#include "signer/engines/quarantine.h"
#include "signer/key_ring.h"
#include "signer/options.h"
#include "signer/platform.h"

namespace rnsign {

// Safe to use from many threads.
class EnginePool {
 public:
  // What a scheduler needs to hear. These run on any thread, from `Start` on.
  struct Hooks {
    std::function<void(ProcessorKind, size_t slots, std::vector<EngineInstance*>)> on_processor;
    std::function<void()> on_new_tables;
  };

  EnginePool(SignerOptions options, Platform platform, Hooks hooks);
  ~EnginePool();

  // Fails if the options name an engine, a GPU or a shape that cannot be used.
  absl::Status Start();

  // Gives the keys tested tables on every engine that may carry their traffic now. Engines that
  // join or return later get theirs in the background.
  absl::Status AddKeys(Provisioner::Keys keys);
  // As `Signer::Close`. Afterwards the pool holds no key.
  bool Close();

  // Counts a call's rows, and gives the only engine that may sign them, or "" for any.
  std::string_view Route(size_t rows, bool urgent);
  void ExpectRows(size_t more) { expected_rows_ = submitted_rows_ + more; }
  bool costs_wanted() const { return costs_wanted_; }
  void ConsiderStartingGpus(const Backlog& backlog);
  void OnFault(const Fault& fault);

  // Whether every class of call, under every active version, has an engine in service.
  bool CanSign(const KeyRing& keys);
  std::vector<EngineReport> Reports() const;

 private:
  std::array<std::string_view, 3> Choices() const { return EngineChoicesIn(options_); }
  bool UsesAuto() const;
  // Makes a processor of the offers that are on that GPU, or on the CPU.
  void Install(std::optional<int> gpu, const std::vector<EngineOffer>& offers);
  void InstallGpus();
  std::vector<EngineInstance*> Instances(std::optional<ProcessorKind> kind = std::nullopt);
  bool HasEngineFor(const SigningKey& key, std::string_view choice);

  void Register(Provisioner::Keys keys);
  // Called once for each key: when it is registered or when the GPUs are installed, whichever is
  // later.
  void WarnIfNoGpuTakes(const SigningKey& key) const RNSIGN_REQUIRES(mutex_);
  std::vector<std::weak_ptr<SigningKey>> RegisteredKeys() const;
  absl::Status LoadOnNamedEngines(Provisioner::Keys keys);
  // At every key size that is in use.
  void Measure(ProcessorKind kind, size_t threads, const std::stop_token& stop);
  // Call it before keys go to these instances. Returns false if they may not, after `Close`.
  bool NoteKeysOn(std::span<EngineInstance* const> instances);
  void ProvisionInBackground(ProcessorKind kind, const std::stop_token& stop);
  void RequestProvisioning();

  const SignerOptions options_;
  const Platform platform_;
  const Hooks hooks_;
  std::once_flag gpu_installed_;

  mutable Mutex mutex_;
  std::deque<EngineInstance> instances_ RNSIGN_GUARDED_BY(mutex_);
  std::vector<EngineReport> unavailable_ RNSIGN_GUARDED_BY(mutex_);
  // A key that has been dropped still needs engines until its last call is answered.
  std::vector<std::weak_ptr<SigningKey>> keys_ RNSIGN_GUARDED_BY(mutex_);
  bool uses_gpu_ RNSIGN_GUARDED_BY(mutex_) = false;  // Set once all of them are installed.
  bool gpu_has_keys_ RNSIGN_GUARDED_BY(mutex_) = false;
  bool closed_ RNSIGN_GUARDED_BY(mutex_) = false;

  std::array<std::atomic<bool>, kKeySizeCount> size_in_use_{};
  std::atomic<bool> costs_wanted_;
  std::atomic<bool> gpus_wanted_;
  std::atomic<size_t> submitted_rows_ = 0;
  std::atomic<size_t> expected_rows_ = 0;

  // These call each other, so `Close` ends their threads before any of them is destroyed.
  Quarantine quarantine_;
  Provisioner provisioner_;
  // Apart, so that a GPU that is slow to start holds up nothing on the CPU.
  BackgroundTask cpu_task_, gpu_task_;
};

}  // namespace rnsign
