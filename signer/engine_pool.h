// Brings engines into service under a scheduler, and keeps faulty ones out of it.
#pragma once

#include <deque>
#include <mutex>

#include "signer/key_ring.h"
#include "signer/options.h"
#include "signer/platform.h"
#include "signer/probation.h"
#include "signer/scheduler.h"

namespace rnsign {

// Safe to use from many threads.
class EnginePool {
 public:
  static absl::StatusOr<std::unique_ptr<EnginePool>> Create(SignerOptions options,
                                                            Platform platform);

  // Tests the key on every named engine and, if some work is left to `auto`, on a CPU engine.
  absl::Status Admit(const std::shared_ptr<SigningKey>& key);

  // Chooses `job->engine`, and submits it.
  void Submit(const std::shared_ptr<Job>& job);
  Scheduler& scheduler() { return scheduler_; }

  // Whether every class of call, under every active version, has an engine in service.
  bool CanSign(const KeyRing& keys);
  std::vector<EngineReport> Reports() const;

 private:
  EnginePool(SignerOptions options, Platform platform);

  std::array<std::string_view, 3> Choices() const;
  bool UsesAuto() const;
  // Makes a processor of the offers that are on that GPU, or on the CPU.
  void Install(std::optional<int> gpu, const std::vector<EngineOffer>& offers);
  void InstallGpus();
  absl::Status CheckNamedGpus();
  absl::Status CheckNamedEngines();
  absl::Status AdmitOn(Station& station, const std::shared_ptr<SigningKey>& key);
  std::vector<Station*> Stations();
  // Times the engines at that size, unless that has been done.
  void Measure(KeySize size);
  void MeasureInBackground();
  void OnFault(const Fault& fault);

  SignerOptions options_;
  Platform platform_;
  std::once_flag gpu_installed_;

  mutable std::mutex mutex_;  // Guards the next two.
  std::deque<Station> stations_;
  std::vector<EngineReport> unavailable_;

  std::array<std::once_flag, kKeySizeCount> measured_;
  std::array<std::atomic<bool>, kKeySizeCount> size_in_use_{};
  std::atomic<size_t> submitted_rows_ = 0;

  // Each of these has threads that use what is declared before it.
  Probation probation_;
  Scheduler scheduler_;
  std::jthread background_;
};

}  // namespace rnsign
