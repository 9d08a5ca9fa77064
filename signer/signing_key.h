// One version of a named key, and its standing with each engine.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "core/engine.h"
#include "core/private_key.h"
#include "core/text.h"

namespace rnsign {

inline constexpr size_t kMaxStations = 64;

// Safe to use from many threads. `station` is a `Station::index()`.
class SigningKey {
 public:
  SigningKey(std::string name, uint32_t version, PrivateKey key)
      : name_(std::move(name)), version_(version), key_(std::move(key)) {}

  const std::string& name() const { return name_; }
  uint32_t version() const { return version_; }
  const PrivateKey& private_key() const { return key_; }
  const PublicKey& public_key() const { return key_.public_key(); }
  KeySize size() const { return key_.size(); }

  std::string Label() const { return absl::StrCat("key ", Quote(name_), " version ", version_); }

  // Null until the key has passed its test there. The pointer pins the tables while they are used.
  std::shared_ptr<const KeyTables> Tables(size_t station) const {
    const std::scoped_lock lock(mutex_);
    return tables_.at(station);
  }

  void SetTables(size_t station, std::shared_ptr<const KeyTables> tables) {
    const std::scoped_lock lock(mutex_);
    tables_.at(station).swap(tables);
  }

  bool IsSetAside(size_t station) const { return set_aside_.at(station); }

  // Drops the tables, which may be what is faulty. Returns false if it was set aside already.
  bool SetAside(size_t station) {
    const bool was_serving = !set_aside_.at(station).exchange(true);
    SetTables(station, nullptr);
    return was_serving;
  }

  void Reinstate(size_t station) { set_aside_.at(station) = false; }

 private:
  std::string name_;
  uint32_t version_;
  PrivateKey key_;
  mutable std::mutex mutex_;
  std::array<std::shared_ptr<const KeyTables>, kMaxStations> tables_;  // Guarded by `mutex_`.
  std::array<std::atomic<bool>, kMaxStations> set_aside_{};
};

}  // namespace rnsign
