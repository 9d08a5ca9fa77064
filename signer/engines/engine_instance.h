// An engine in service: the tests that it and its keys must pass, its costs and its record.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "core/engine.h"
#include "core/mutex.h"
#include "signer/engines/cost.h"
#include "signer/engines/gpu_lock.h"
#include "signer/options.h"
#include "signer/signing_key.h"

namespace rnsign {

enum class ProcessorKind : uint8_t { kCpu, kGpu };

// Safe to use from many threads.
class EngineInstance {
 public:
  // The instances of one GPU share a `gpu_lock`.
  EngineInstance(size_t index, std::string name, std::optional<int> gpu,
                 std::shared_ptr<Engine> engine, const Clock& clock,
                 std::shared_ptr<GpuLock> gpu_lock = nullptr);

  size_t index() const { return index_; }
  const std::string& name() const { return name_; }
  std::optional<int> gpu() const { return gpu_; }
  std::string Label() const { return EngineLabel(name_, gpu_); }
  Engine& engine() const { return *engine_; }
  // Every call of the engine's `Sign` needs one. No tables may be dropped under it.
  GpuLock::Guard Lock(GpuLock::Use use) { return {gpu_lock_.get(), use}; }

  bool Takes(KeySize size) const { return takes_size_[Index(size)]; }
  // Whether work under this key may be sent here.
  bool Serves(const SigningKey& key) const { return CouldServe(key) && key.HasTables(index_); }
  // Whether it may once the key has its tables.
  bool CouldServe(const SigningKey& key) const;
  // Empty until the first known-answer test at that size.
  std::optional<Cost> CostFor(KeySize size) const;

  // The known-answer test, timed with the GPU to itself. The best time so far is kept: interference
  // from other programs only ever adds. Needs: the engine takes that size.
  absl::Status Measure(KeySize size);
  // The same test, which is timed only if there is no cost yet.
  absl::Status Test(KeySize size);

  // Builds fresh tables, and has each key sign and verify with them, all in one launch. Gives which
  // keys passed, and so now have their tables. The engine is tested first, unless it has been.
  // Needs: at least one key, and all of one size.
  absl::StatusOr<std::vector<bool>> LoadKeys(std::span<const std::shared_ptr<SigningKey>> keys);

  // For all keys. Returns false if it was set aside already.
  bool SetAside() { return !set_aside_.exchange(true); }
  void Reinstate() { set_aside_ = false; }
  bool is_set_aside() const { return set_aside_; }

  void Count(uint64_t passed, uint64_t failed) {
    signatures_ += passed;
    failed_checks_ += failed;
  }
  uint64_t signatures() const { return signatures_; }
  uint64_t failed_checks() const { return failed_checks_; }

 private:
  absl::StatusOr<Cost> TestAloneAndInWave(KeySize size, GpuLock::Use use);
  absl::StatusOr<Seconds> TimeKnownAnswers(const PublicKey& key, const KeyTables& tables,
                                           size_t count, GpuLock::Use use);
  std::shared_ptr<const KeyTables> BuildTables(const PrivateKey& key) const;

  size_t index_;
  std::string name_;
  std::optional<int> gpu_;
  std::shared_ptr<Engine> engine_;
  const Clock& clock_;
  std::shared_ptr<GpuLock> gpu_lock_;
  std::array<bool, kKeySizeCount> takes_size_{};

  mutable Mutex mutex_;
  std::array<std::optional<Cost>, kKeySizeCount> costs_ RNSIGN_GUARDED_BY(mutex_);
  std::atomic<bool> set_aside_ = false;
  std::atomic<uint64_t> signatures_ = 0;
  std::atomic<uint64_t> failed_checks_ = 0;
};

struct Fault {
  EngineInstance* instance;
  std::shared_ptr<SigningKey> key;
  absl::Status processor_error;  // OK if only this key's signatures were wrong.
};

}  // namespace rnsign
