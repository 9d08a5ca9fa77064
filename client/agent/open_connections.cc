#include "client/agent/open_connections.h"

#include <algorithm>
#include <ranges>

namespace rnsign::agent {
namespace {

// Sooner than this after it was opened or used, a connection may be about to send a request.
constexpr std::chrono::milliseconds kIdleAfter{100};
constexpr size_t kConnectionsForEachVictim = 64;
// The kernel's default would let each peer that does not read its listing hold 200 KiB.
constexpr int kSendBufferBytes = 8 << 10;

Peer PeerOf(Socket& socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  return {credentials.uid, credentials.pid};
}

}  // namespace

void OpenConnections::Add(Socket socket) {
  if (connections_.size() >= most_) MakeRoom();
  setsockopt(socket.native_handle(), SOL_SOCKET, SO_SNDBUF, &kSendBufferBytes,
             sizeof kSendBufferBytes);
  const Peer peer = PeerOf(socket);
  const auto connection = std::make_shared<Connection>(
      std::move(socket), peer, service_, [this](Connection& ended) { connections_.erase(&ended); });
  connections_.emplace(connection.get(), connection);
  connection->Start();
}

void OpenConnections::MakeRoom() {
  for (const Connection* victim :
       Victims(CeilDiv(connections_.size(), kConnectionsForEachVictim))) {
    service_.Warn("full", [&] {
      return absl::StrCat("closed a connection of ", victim->peer().Text(), ", as there are ",
                          connections_.size(), " in all");
    });
    connections_.erase(victim);
  }
}

std::vector<const Connection*> OpenConnections::Victims(size_t most) const {
  const Time lately = Clock().Now() - kIdleAfter;
  std::vector<const Connection*> idle, in_use;
  std::unordered_map<uid_t, size_t> of_user;
  std::unordered_map<pid_t, size_t> of_process;
  for (const Connection* connection : std::views::keys(connections_)) {
    (connection->IdleSince() <= lately ? idle : in_use).push_back(connection);
    ++of_user[connection->peer().user];
    ++of_process[connection->peer().process];
  }
  const auto greed = [&](const Connection* connection) {
    const auto& [user, process] = connection->peer();
    return idle.empty() ? std::pair(of_user[user], of_process[process])
                        : std::pair<size_t, size_t>();
  };

  const std::vector<const Connection*>& candidates = idle.empty() ? in_use : idle;
  std::vector<const Connection*> victims(std::min(most, candidates.size()));
  std::ranges::partial_sort_copy(
      candidates, victims, [&](const Connection* a, const Connection* b) {
        return std::pair(greed(b), a->IdleSince()) < std::pair(greed(a), b->IdleSince());
      });
  return victims;
}

}  // namespace rnsign::agent
