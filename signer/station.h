// An engine in service: the tests that it and its keys must pass, its costs and its record.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/engine.h"
#include "signer/cost.h"
#include "signer/options.h"
#include "signer/signing_key.h"

namespace rnsign {

// Safe to use from many threads.
class Station {
 public:
  Station(size_t index, std::string name, std::optional<int> gpu, std::shared_ptr<Engine> engine,
          const Clock& clock);

  size_t index() const { return index_; }
  const std::string& name() const { return name_; }
  std::optional<int> gpu() const { return gpu_; }
  std::string Label() const { return EngineLabel(name_, gpu_); }
  Engine& engine() { return *engine_; }

  // Whether work under this key may be sent here.
  bool Serves(const SigningKey& key) const;
  // Empty until the first known-answer test at that size.
  std::optional<Cost> CostFor(KeySize size) const;

  // The known-answer test, timed. The best time so far is kept: interference only ever adds.
  // Needs: the engine takes that size.
  absl::Status Test(KeySize size);

  // Returns each key's tables, or null for a key that fails to sign and verify. Makes tables and
  // runs tests, the engine's included, only where that has not been done.
  // Needs: keys of one size.
  absl::StatusOr<std::vector<std::shared_ptr<const KeyTables>>> Admit(
      std::span<SigningKey* const> keys);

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
  absl::StatusOr<Seconds> TimeKnownAnswers(const PublicKey& key, const KeyTables& tables,
                                           size_t count);

  size_t index_;
  std::string name_;
  std::optional<int> gpu_;
  std::shared_ptr<Engine> engine_;
  const Clock& clock_;
  std::array<bool, kKeySizeCount> takes_size_{};

  mutable std::mutex mutex_;
  std::array<std::optional<Cost>, kKeySizeCount> costs_;  // Guarded by `mutex_`.
  std::atomic<bool> set_aside_ = false;
  std::atomic<uint64_t> signatures_ = 0;
  std::atomic<uint64_t> failed_checks_ = 0;
};

}  // namespace rnsign
