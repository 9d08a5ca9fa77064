#include "client/agent/agent.h"

#include <thread>

#include "client/agent/open_connections.h"
#include "core/text.h"

namespace rnsign::agent {
namespace {

using boost::system::error_code;
using Acceptor = asio::local::stream_protocol::acceptor::rebind_executor<Executor>::other;

class ListeningAgent final : public Agent {
 public:
  ListeningAgent(Client& signer, const AgentOptions& options)
      : service_(loop_, signer, options.catalog, options.priority),
        connections_(service_, options.max_connections) {}
  ~ListeningAgent() override { Stop(); }

  absl::Status Listen(const SocketSettings& settings) {
    error_code error;
    if (acceptor_.open({}, error)) return absl::UnavailableError(error.message());
    RNSIGN_TRY(file_.Listen(acceptor_.native_handle(), settings));
    Accept();
    thread_ = std::thread([this] { loop_->run(); });
    return absl::OkStatus();
  }

  void KeysHaveChanged() override {
    asio::post(*loop_, [this] { service_.ForgetListing(); });
  }

  void Stop() final {
    if (!thread_.joinable()) return;
    file_.Remove();
    loop_->stop();
    thread_.join();
    acceptor_.close();
    connections_.CloseAll();
  }

 private:
  void Accept() {
    acceptor_.async_accept([this](error_code error, Socket socket) {
      if (error) return RestAfter(error);
      connections_.Add(std::move(socket));
      Accept();
    });
  }

  // Most likely the descriptors have run out, and so trying again at once would spin.
  void RestAfter(error_code error) {
    service_.Warn("accept", [&] { return "cannot accept a connection: " + error.message(); });
    connections_.MakeRoom();
    rest_.expires_after(std::chrono::milliseconds(10));
    rest_.async_wait([this](error_code) { Accept(); });
  }

  const EventLoop loop_ = std::make_shared<asio::io_context>(/*concurrency_hint=*/1);
  Service service_;
  OpenConnections connections_;
  SocketFile file_;
  Acceptor acceptor_{*loop_};
  Timer rest_{*loop_};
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
