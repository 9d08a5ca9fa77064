#include "server/transport/listener.h"

#include <boost/asio/post.hpp>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>

#include <csignal>
#include <deque>
#include <future>
#include <list>

#include "server/transport/endpoint.h"
#include "server/transport/handshake.h"
#include "server/transport/listening_sockets.h"
#include "server/transport/server_tls.h"

namespace rnsign::server {
namespace {

using namespace std::chrono_literals;

// The kernel's queue is first come, first served, so clients are taken out of it quickly.
constexpr size_t kAcceptedAtOnce = 64;
// Closed connections keep their descriptors and their memory for a moment.
constexpr size_t kMaxClosing = 8;

void SetTcpOptions(int descriptor) {
  constexpr int kOn = 1;
  constexpr int kUnacknowledgedMs = 20'000;  // As gRPC's own listener.
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &kUnacknowledgedMs,
             sizeof kUnacknowledgedMs);
}

size_t OpenFilesLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

class Acceptor final : public Listener {
 public:
  Acceptor(const ListenerOptions& options, ListeningSockets sockets,
           std::shared_ptr<Connections> connections, grpc::experimental::PassiveListener& server)
      : options_(options),
        sockets_(std::move(sockets)),
        connections_(std::move(connections)),
        server_(server) {
    for (size_t i = 0; i < options.threads; ++i)
      readers_.emplace_back(*connections_, options.may_read);
    for (const int descriptor : sockets_.descriptors())
      ports_.emplace_back(accepting_.loop(), descriptor);
    asio::post(accepting_.loop().context(), [this] {
      for (Port& port : ports_) AwaitClient(port);
    });
  }

  ~Acceptor() override {
    std::promise<void> stopped;
    asio::post(accepting_.loop().context(), [&] {
      is_stopping_ = true;
      ports_.clear();
      sockets_.Close();
      stopped.set_value();
    });
    stopped.get_future().wait();
    connections_->HangUp();
    connections_->AwaitNone(1s);
    connections_->CloseAll();
    while (!connections_->AwaitNone(1s)) continue;
  }

  const std::string& address() const override { return sockets_.address(); }

 private:
  struct Port {
    Port(EventLoop& loop, int listening)
        : descriptor(listening), waiter(loop, listening), pause(loop.context()) {}

    bool HasClient() const {
      pollfd wanted{.fd = descriptor, .events = POLLIN};
      return poll(&wanted, 1, 0) != 0;
    }

    int descriptor;
    SocketWaiter waiter;
    Timer pause;
  };

  void AwaitClient(Port& port) {
    port.waiter.Await(Next::kReadable, [this, &port](bool /*ok*/) {
      if (!is_stopping_) Accept(port);
    });
  }

  void Pause(Port& port, std::chrono::milliseconds time) {
    port.pause.expires_after(time);
    port.pause.async_wait([this, &port](boost::system::error_code /*cancelled*/) {
      if (!is_stopping_) AwaitClient(port);
    });
  }

  void Accept(Port& port) {
    for (size_t accepted = 0; accepted < kAcceptedAtOnce && port.HasClient(); ++accepted) {
      connections_->MakeRoom(options_.allowed_sockets(OpenFilesLimit()));
      if (connections_->closing().size() > kMaxClosing) {
        Pause(port, 1ms);
        return;
      }
      const int descriptor =
          accept4(port.descriptor, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (descriptor >= 0) {
        Greet(descriptor);
      } else if (const int error = errno; error != EAGAIN && error != ECONNABORTED) {
        log_.Warn("accept", std::chrono::steady_clock::now(), [&] {
          return std::string(absl::ErrnoToStatus(error, "cannot accept a connection").message());
        });
        Pause(port, 50ms);
        return;
      }
    }
    AwaitClient(port);
  }

  void Greet(int descriptor) {
    SetTcpOptions(descriptor);
    auto socket = std::make_unique<Socket>(
        descriptor, options_.tls != nullptr ? options_.tls->NewSession() : nullptr, *connections_);
    if (options_.tls == nullptr) {
      Serve(std::move(socket));
    } else {
      ShakeHands(std::move(socket), accepting_, log_, std::bind_front(&Acceptor::Serve, this));
    }
  }

  void Serve(std::unique_ptr<Socket> socket) {
    if (is_stopping_ || !socket->Identify()) return;
    ReadTurns& turns = readers_[served_++ % readers_.size()];
    server_.AcceptConnectedEndpoint(MakeEndpoint(std::move(socket), turns)).IgnoreError();
  }

  const ListenerOptions options_;
  ListeningSockets sockets_;
  const std::shared_ptr<Connections> connections_;
  grpc::experimental::PassiveListener& server_;
  LimitedLog log_;
  std::deque<ReadTurns> readers_;

  // The accepting thread's.
  bool is_stopping_ = false;
  size_t served_ = 0;
  std::list<Port> ports_;
  ReadTurns accepting_{*connections_, [] { return true; }};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(
    const ListenerOptions& options, std::shared_ptr<Connections> connections,
    grpc::experimental::PassiveListener& server) {
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL cannot write to a socket without the risk of it.
  RNSIGN_ASSIGN(ListeningSockets sockets, ListeningSockets::Open(options.address));
  return std::make_unique<Acceptor>(options, std::move(sockets), std::move(connections), server);
}

}  // namespace rnsign::server
