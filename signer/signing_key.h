// One version of a named key, and its standing with each engine.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "core/engine.h"
#include "core/text.h"
#include "signer/key_policy.h"

namespace rnsign {

inline constexpr size_t kMaxStations = 64;

// Safe to use from many threads. `station` is a `Station::index()`.
class SigningKey {
 public:
  explicit SigningKey(NamedKey key) : named_(std::move(key)) {}

  const std::string& name() const { return named_.name; }
  uint32_t version() const { return named_.version; }
  std::chrono::system_clock::time_point created() const { return named_.created; }
  const PrivateKey& private_key() const { return named_.key; }
  const PublicKey& public_key() const { return named_.key.public_key(); }
  KeySize size() const { return named_.key.size(); }

  std::string Label() const { return absl::StrCat("key ", Quote(name()), " version ", version()); }

  struct Seat {
    std::shared_ptr<const KeyTables> tables;  // A copy pins them while they are used.
    bool has_passed = false;
  };

  // Builds the tables on `engine` unless they exist.
  Seat SeatAt(size_t station, const Engine& engine) {
    const std::scoped_lock lock(mutex_);
    Seat& seat = seats_.at(station);
    if (!seat.tables) seat = {engine.Prepare(named_.key)};
    return seat;
  }

  void SetSeat(size_t station, Seat seat) {
    const std::scoped_lock lock(mutex_);
    std::swap(seats_.at(station), seat);
  }

  bool IsSetAside(size_t station) const { return set_aside_.at(station); }

  // Drops the tables, which may be what is faulty. Returns false if it was set aside already.
  bool SetAside(size_t station) {
    const bool was_serving = !set_aside_.at(station).exchange(true);
    SetSeat(station, {});
    return was_serving;
  }

  void Reinstate(size_t station) { set_aside_.at(station) = false; }

 private:
  NamedKey named_;
  std::mutex mutex_;
  std::array<Seat, kMaxStations> seats_;  // Guarded by `mutex_`.
  std::array<std::atomic<bool>, kMaxStations> set_aside_{};
};

}  // namespace rnsign
