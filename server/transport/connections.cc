#include "server/transport/connections.h"

#include <sys/socket.h>

#include <algorithm>
#include <ranges>
#include <tuple>

#include "core/text.h"

namespace rnsign::server {
namespace {

// Strangers share one origin, whose holdings count so many times over. They make way first, and yet
// a caller that is still shaking hands is not the first to go from a server full of others.
constexpr size_t kStrangerWeight = 16;

std::string Describe(Resource resource, size_t limit) {
  if (resource == kSockets) return absl::StrCat(limit + 1, " connections");
  return absl::StrCat(limit >> 20, " MiB for ",
                      resource == kCallBytes ? "connections and calls" : "unread replies");
}

}  // namespace

void Connection::Charge(Resource resource, size_t amount) {
  Connections& all = *all_;
  const MutexLock lock(all.mutex_);
  if (is_closed_) return;
  if (held_[resource] == 0) last_refund_[resource] = all.clock_->Now();
  has_called_ |= resource == kCalls;
  for (auto* held : {&held_, &all.by_origin_.at(origin_).held, &all.totals_.held})
    (*held)[resource] += amount;
  if (resource < all.limits_.size()) all.KeepWithin(resource, all.limits_[resource]);
}

void Connection::Refund(Resource resource, size_t amount) {
  Connections& all = *all_;
  const MutexLock lock(all.mutex_);
  if (is_closed_) return;
  last_refund_[resource] = all.clock_->Now();
  for (auto* held : {&held_, &all.by_origin_.at(origin_).held, &all.totals_.held})
    (*held)[resource] -= amount;
}

void Connection::Close() {
  Connections& all = *all_;
  const MutexLock lock(all.mutex_);
  all.Close(*this);
}

void Connections::MakeRoom(size_t allowed_sockets) {
  const MutexLock lock(mutex_);
  KeepWithin(kSockets, std::clamp<size_t>(allowed_sockets, 1, limits_[kSockets]) - 1);
}

std::shared_ptr<Connection> Connections::Add(int descriptor) {
  const MutexLock lock(mutex_);
  auto connection = std::make_shared<Connection>(shared_from_this(), ++last_id_, descriptor);
  connection->held_[kSockets] = 1;
  connection->last_refund_.fill(clock_->Now());
  Join(*connection, "");
  return by_id_[last_id_] = connection;
}

void Connections::Identify(Connection& connection, Peer peer) {
  const MutexLock lock(mutex_);
  connection.peer_ = std::move(peer);
  if (connection.is_closed_) return;
  Leave(connection);
  Join(connection, origin_of_(connection.peer_));
}

void Connections::ReviewOrigins() {
  const MutexLock lock(mutex_);
  for (const auto& connection : std::views::values(by_id_)) {
    if (connection->is_closed_ || !connection->is_identified()) continue;
    std::string origin = origin_of_(connection->peer_);
    if (origin == connection->origin_) continue;
    Leave(*connection);
    Join(*connection, std::move(origin));
  }
}

void Connections::Remove(Connection& connection) {
  const MutexLock lock(mutex_);
  Close(connection);
  closing_.erase(connection.id_);
  by_id_.erase(connection.id_);
  removed_.notify_all();
}

std::shared_ptr<Connection> Connections::Find(uint64_t id) const {
  const MutexLock lock(mutex_);
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

std::set<uint64_t> Connections::closing() const {
  const MutexLock lock(mutex_);
  return closing_;
}

void Connections::HangUp() {
  const MutexLock lock(mutex_);
  for (const auto& connection : std::views::values(by_id_))
    shutdown(connection->descriptor_, SHUT_WR);
}

void Connections::CloseAll() {
  const MutexLock lock(mutex_);
  for (const auto& connection : std::views::values(by_id_)) Close(*connection);
}

bool Connections::AwaitNone(Seconds patience) {
  MutexLock lock(mutex_);
  return removed_.wait_for(lock, patience,
                           [&]() RNSIGN_REQUIRES(mutex_) { return by_id_.empty(); });
}

Connections::Totals Connections::totals() const {
  const MutexLock lock(mutex_);
  return totals_;
}

void Connections::Join(Connection& connection, std::string origin) {
  Share& share = by_origin_[origin];
  connection.origin_number_ = std::hash<std::string>()(origin);
  connection.origin_ = std::move(origin);
  share.connections.push_back(&connection);
  for (size_t i = 0; i < kResourceCount; ++i) {
    share.held[i] += connection.held_[i];
    totals_.held[i] += connection.held_[i];
  }
}

void Connections::Leave(Connection& connection) {
  Share& share = by_origin_.at(connection.origin_);
  std::erase(share.connections, &connection);
  for (size_t i = 0; i < kResourceCount; ++i) {
    share.held[i] -= connection.held_[i];
    totals_.held[i] -= connection.held_[i];
  }
  if (share.connections.empty()) by_origin_.erase(connection.origin_);
}

void Connections::Close(Connection& connection) {
  if (connection.is_closed_.exchange(true)) return;
  Leave(connection);
  closing_.insert(connection.id_);
  shutdown(connection.descriptor_, SHUT_RDWR);  // Whatever waits for it wakes, and gives it up.
}

void Connections::KeepWithin(Resource resource, size_t limit) {
  while (totals_.held[resource] > limit) {
    Connection& connection = NextToClose(resource);
    log_.Warn(std::to_string(resource), clock_->Now(), [&] {
      return absl::StrCat(
          "the ", name_, " port is at the limit of ", Describe(resource, limit),
          "; closing a connection of ",
          connection.origin_.empty() ? "a client with no grant" : Quote(connection.origin_));
    });
    ++totals_.dropped;
    totals_.dropped_replies += connection.held_[kReplies];
    Close(connection);
  }
}

Connection& Connections::NextToClose(Resource resource) const {
  const Share& heaviest =
      std::ranges::max_element(by_origin_, {}, [&](const auto& entry) {
        return entry.second.held[resource] * (entry.first.empty() ? kStrangerWeight : 1);
      })->second;
  // A handshake in progress may yet turn out to be a granted caller's, so it goes last.
  if (resource == kSockets) {
    return **std::ranges::min_element(heaviest.connections, {}, [](const Connection* each) {
      return std::tuple(!each->is_identified(), each->has_called_, each->held_[kCalls] > 0,
                        each->last_refund_[kCalls]);
    });
  }
  // Memory that stands still counts for up to ten times as much as memory that is on the move.
  const Time now = clock_->Now();
  return **std::ranges::max_element(heaviest.connections, {}, [&](const Connection* each) {
    const double still = Seconds(now - each->last_refund_[resource]).count();
    return std::tuple(each->is_identified(),
                      static_cast<double>(each->held_[resource]) * std::clamp(still, 0.1, 1.0),
                      still);
  });
}

}  // namespace rnsign::server
