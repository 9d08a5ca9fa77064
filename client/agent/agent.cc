#include "client/agent/agent.h"

#include <algorithm>
#include <thread>
#include <unordered_map>

#include "client/agent/connection.h"
#include "core/text.h"

namespace rnsign::agent {
namespace {

using boost::system::error_code;
using Acceptor = asio::local::stream_protocol::acceptor::rebind_executor<Executor>::other;

Peer PeerOf(Socket& socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  return {credentials.uid, credentials.pid};
}

class ListeningAgent final : public Agent {
 public:
  ListeningAgent(Client& signer, const AgentOptions& options)
      : max_connections_(options.max_connections),
        service_(loop_, signer, options.catalog, options.priority) {}
  ~ListeningAgent() override { Stop(); }

  absl::Status Listen(const SocketSettings& settings) {
    error_code error;
    if (acceptor_.open({}, error)) return absl::UnavailableError(error.message());
    RNSIGN_TRY(file_.Listen(acceptor_.native_handle(), settings));
    Accept();
    thread_ = std::thread([this] { loop_->run(); });
    return absl::OkStatus();
  }

  void Stop() final {
    if (!thread_.joinable()) return;
    file_.Remove();
    loop_->stop();
    thread_.join();
    acceptor_.close();
    processes_.clear();
  }

 private:
  using Connections = std::unordered_map<const Connection*, std::shared_ptr<Connection>>;

  void Accept() {
    acceptor_.async_accept([this](error_code error, Socket socket) {
      if (error) return RestAfter(error);
      if (count_ == max_connections_) MakeRoom();
      const Peer peer = PeerOf(socket);
      const auto connection = std::make_shared<Connection>(
          std::move(socket), peer, service_, [this](Connection& ended) { Close(ended); });
      processes_[peer].emplace(connection.get(), connection);
      ++count_;
      connection->Start();
      Accept();
    });
  }

  // Most likely the descriptors have run out, and so trying again at once would spin.
  void RestAfter(error_code error) {
    service_.Warn("accept", [&] { return "cannot accept a connection: " + error.message(); });
    MakeRoom();
    rest_.expires_after(std::chrono::milliseconds(10));
    rest_.async_wait([this](error_code) { Accept(); });
  }

  void MakeRoom() {
    const auto greediest = std::ranges::max_element(
        processes_, {}, [](const auto& process) { return process.second.size(); });
    if (greediest == processes_.end()) return;
    const auto& [peer, connections] = *greediest;
    service_.Warn("full", [&] {
      return absl::StrCat("closed one of the ", connections.size(), " connections of ", peer.Text(),
                          ", as there are ", count_, " in all");
    });
    const auto worth = [](const auto& connection) { return connection.first->Worth(); };
    Close(*std::ranges::min_element(connections, {}, worth)->second);
  }

  void Close(const Connection& connection) {
    const auto process = processes_.find(connection.peer());
    count_ -= process->second.erase(&connection);
    if (process->second.empty()) processes_.erase(process);
  }

  const size_t max_connections_;
  const EventLoop loop_ = std::make_shared<asio::io_context>(/*concurrency_hint=*/1);
  Service service_;
  SocketFile file_;
  Acceptor acceptor_{*loop_};
  Timer rest_{*loop_};
  std::map<Peer, Connections> processes_;
  size_t count_ = 0;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Agent>> Agent::Start(Client& signer, const AgentOptions& options) {
  auto agent = std::make_unique<ListeningAgent>(signer, options);
  RNSIGN_TRY(
      Annotate(agent->Listen(options.socket), "cannot listen on " + Quote(options.socket.path)));
  return agent;
}

}  // namespace rnsign::agent
