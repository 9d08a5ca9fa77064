// Every open connection, and what it holds. When the server runs short, the origin that holds most
// loses a connection, so that no caller takes the room of another.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "core/mutex.h"
#include "program/limited_log.h"
#include "server/policy/access.h"
#include "server/transport/read_rests.h"
#include "server/transport/read_slots.h"

namespace rnsign::server {

enum Resource : uint8_t {
  kSockets,
  kCallBytes,   // For the connection itself, its open calls, and requests that are arriving.
  kReplyBytes,  // For replies that have not left.
  kCalls,
  kReplies,
  kResourceCount,
};

// Of all connections together. The last two resources are only counted.
using ResourceLimits = std::array<size_t, kCalls>;

class Connections;

// Safe to use from many threads. Calls and buffers keep it alive after its socket has closed.
class Connection {
 public:
  Connection(std::shared_ptr<Connections> all, uint64_t id, int descriptor)
      : all_(std::move(all)), id_(id), descriptor_(descriptor) {}

  uint64_t id() const { return id_; }
  // Needs: `Connections::Identify` has been called.
  const Peer& peer() const { return peer_; }
  // The same for all connections of one origin.
  size_t origin_number() const { return origin_number_; }
  ReadSlots& read_slots() { return read_slots_; }
  ReadRests& read_rests() { return read_rests_; }

  // Past a limit this closes connections, possibly this one.
  void Charge(Resource resource, size_t amount);
  void Refund(Resource resource, size_t amount);
  void Close();
  bool is_closed() const { return is_closed_; }

 private:
  friend class Connections;

  bool is_identified() const { return !peer_.address.empty(); }

  const std::shared_ptr<Connections> all_;
  const uint64_t id_;
  const int descriptor_;
  Peer peer_;
  ReadSlots read_slots_;
  ReadRests read_rests_;
  std::atomic<bool> is_closed_ = false;
  std::atomic<size_t> origin_number_ = 0;

  // Under the lock of `all_`.
  std::string origin_;
  std::array<size_t, kResourceCount> held_{};
  std::array<Time, kResourceCount> last_refund_{};
  bool has_called_ = false;
};

// Safe to use from many threads.
class Connections : public std::enable_shared_from_this<Connections> {
 public:
  // Gives the origin whose share a peer's connections come from, or nothing for a stranger.
  using OriginOf = std::function<std::string(const Peer&)>;

  // `name` is the port's, for the log.
  Connections(std::string name, ResourceLimits limits, OriginOf origin_of,
              std::shared_ptr<const Clock> clock = std::make_shared<Clock>())
      : name_(std::move(name)),
        limits_(limits),
        origin_of_(std::move(origin_of)),
        clock_(std::move(clock)) {}

  // Closes connections until one more is within both the limit and what the system allows.
  void MakeRoom(size_t allowed_sockets);
  // A connection starts as a stranger's. Needs: the descriptor stays open until `Remove`.
  std::shared_ptr<Connection> Add(int descriptor);
  void Identify(Connection& connection, Peer peer);
  void Remove(Connection& connection);
  // Null if it has been removed.
  std::shared_ptr<Connection> Find(uint64_t id) const;
  // The ids of those that are closed, and not yet removed.
  std::set<uint64_t> closing() const;

  // For when the grants have changed.
  void ReviewOrigins();
  // Tells every peer that nothing more will come, after what has been written so far.
  void HangUp();
  void CloseAll();
  // Gives whether every connection was removed in time.
  bool AwaitNone(Seconds patience);

  struct Totals {
    std::array<size_t, kResourceCount> held;  // By connections that have not been closed.
    size_t dropped;                           // Closed to make room.
    size_t dropped_replies;
  };
  Totals totals() const;

 private:
  friend class Connection;

  struct Share {
    std::array<size_t, kResourceCount> held{};
    std::vector<Connection*> connections;  // In a flood, searched for each new connection.
  };

  void Join(Connection& connection, std::string origin) RNSIGN_REQUIRES(mutex_);
  void Leave(Connection& connection) RNSIGN_REQUIRES(mutex_);
  void Close(Connection& connection) RNSIGN_REQUIRES(mutex_);
  void KeepWithin(Resource resource, size_t limit) RNSIGN_REQUIRES(mutex_);
  Connection& NextToClose(Resource resource) const RNSIGN_REQUIRES(mutex_);

  const std::string name_;
  const ResourceLimits limits_;
  const OriginOf origin_of_;
  const std::shared_ptr<const Clock> clock_;
  LimitedLog log_;

  mutable Mutex mutex_;
  std::condition_variable removed_;
  std::map<uint64_t, std::shared_ptr<Connection>> by_id_ RNSIGN_GUARDED_BY(mutex_);
  std::map<std::string, Share> by_origin_ RNSIGN_GUARDED_BY(mutex_);  // None is empty.
  std::set<uint64_t> closing_ RNSIGN_GUARDED_BY(mutex_);
  uint64_t last_id_ RNSIGN_GUARDED_BY(mutex_) = 0;
  Totals totals_ RNSIGN_GUARDED_BY(mutex_){};
};

}  // namespace rnsign::server
