// One version of a named key, and its standing with each engine.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string>

#include "core/engine.h"
#include "core/keys/public_jwk.h"
#include "core/mutex.h"
#include "core/text.h"
#include "signer/key_policy.h"

namespace rnsign {

inline constexpr size_t kMaxInstances = 64;

inline std::string VersionLabel(std::string_view name, uint32_t version) {
  return absl::StrCat("key ", Quote(name), " version ", version);
}

// Safe to use from many threads. `instance` is an `EngineInstance::index()`.
class SigningKey {
 public:
  explicit SigningKey(NamedKey key)
      : named_(std::move(key)), fingerprint_(Thumbprint(public_key())) {}

  const std::string& name() const { return named_.name; }
  uint32_t version() const { return named_.version; }
  const PrivateKey& private_key() const { return named_.key; }
  const PublicKey& public_key() const { return named_.key.public_key(); }
  const std::string& fingerprint() const { return fingerprint_; }
  KeySize size() const { return named_.key.size(); }

  std::string Label() const { return VersionLabel(name(), version()); }

  // Null unless the key has passed its test on that engine. A copy pins them while they are used.
  std::shared_ptr<const KeyTables> Tables(size_t instance) const {
    const MutexLock lock(mutex_);
    return tables_.at(instance);
  }

  bool HasTables(size_t instance) const { return has_tables_.at(instance); }

  // The old tables are freed outside the lock.
  void SetTables(size_t instance, std::shared_ptr<const KeyTables> tables) {
    const MutexLock lock(mutex_);
    has_tables_.at(instance) = tables != nullptr;
    tables_.at(instance).swap(tables);
  }

  bool IsSetAside(size_t instance) const { return set_aside_.at(instance); }

  // Drops the tables, which may be what is faulty. Returns false if it was set aside already.
  bool SetAside(size_t instance) {
    const bool was_serving = !set_aside_.at(instance).exchange(true);
    if (was_serving) SetTables(instance, nullptr);
    return was_serving;
  }

  void Reinstate(size_t instance) { set_aside_.at(instance) = false; }

 private:
  NamedKey named_;
  std::string fingerprint_;
  mutable Mutex mutex_;
  std::array<std::shared_ptr<const KeyTables>, kMaxInstances> tables_ RNSIGN_GUARDED_BY(mutex_);
  std::array<std::atomic<bool>, kMaxInstances> has_tables_{};
  std::array<std::atomic<bool>, kMaxInstances> set_aside_{};
};

}  // namespace rnsign
