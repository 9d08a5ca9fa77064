#include "client/agent/open_connections.h"

#include <algorithm>
#include <ranges>

namespace rnsign::agent {
namespace {

// Sooner than this after it was opened or used, a connection may be about to send a request.
constexpr std::chrono::milliseconds kIdleAfter{100};

Peer PeerOf(Socket& socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  return {credentials.uid, credentials.pid};
}

}  // namespace

void OpenConnections::Add(Socket socket) {
  if (connections_.size() >= most_) MakeRoom();
  const Peer peer = PeerOf(socket);
  const auto connection = std::make_shared<Connection>(
      std::move(socket), peer, service_, [this](Connection& ended) { connections_.erase(&ended); });
  connections_.emplace(connection.get(), connection);
  connection->Start();
}

void OpenConnections::MakeRoom() {
  if (connections_.empty()) return;
  const Connection& victim = Victim();
  service_.Warn("full", [&] {
    return absl::StrCat("closed a connection of ", victim.peer().Text(), ", as there are ",
                        connections_.size(), " in all");
  });
  connections_.erase(&victim);
}

const Connection& OpenConnections::Victim() const {
  const auto all = std::views::keys(connections_);
  const Connection* idlest = std::ranges::min(all, {}, &Connection::IdleSince);
  if (idlest->IdleSince() <= Clock().Now() - kIdleAfter) return *idlest;

  std::unordered_map<uid_t, size_t> of_user;
  std::unordered_map<pid_t, size_t> of_process;
  for (const Connection* connection : all) {
    ++of_user[connection->peer().user];
    ++of_process[connection->peer().process];
  }
  return *std::ranges::max(all, {}, [&](const Connection* connection) {
    const auto& [user, process] = connection->peer();
    return std::tuple(of_user[user], of_process[process], kNever - connection->IdleSince());
  });
}

}  // namespace rnsign::agent
