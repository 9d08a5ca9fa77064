#include "server/transport/handshake.h"

#include "core/text.h"
#include "server/transport/peer.h"
#include "server/transport/server_tls.h"

namespace rnsign::server {
namespace {

constexpr std::chrono::seconds kHandshakeTime(30);

class Handshake : public std::enable_shared_from_this<Handshake> {
 public:
  using Serve = std::function<void(std::unique_ptr<Socket>)>;

  Handshake(std::unique_ptr<Socket> socket, ReadTurns& turns, LimitedLog& log, Serve serve)
      : socket_(std::move(socket)),
        peer_(PeerOfSocket(socket_->descriptor(), nullptr).value_or(Peer())),
        turns_(turns),
        waiter_(std::in_place, turns.loop(), socket_->descriptor()),
        timer_(turns.loop().context(), kHandshakeTime),
        log_(log),
        serve_(std::move(serve)) {
    timer_.async_wait([connection = socket_->connection()](boost::system::error_code cancelled) {
      if (!cancelled) connection->Close();
    });
  }

  void Begin() { Await(Next::kReadable, &Handshake::Continue); }

 private:
  void Continue() {
    has_begun_ = true;
    const Next next = socket_->ShakeHands();
    if (next == Next::kNothing) {
      waiter_.reset();
      serve_(std::move(socket_));
    } else if (next != Next::kClosed) {
      Await(next, &Handshake::Continue);
    } else {
      LogRefusal();
      socket_->EndOutput();  // The client has an alert to read.
      Linger();
    }
  }

  void Await(Next event, void (Handshake::*step)()) {
    waiter_->Await(event, [self = shared_from_this(), step](bool ok) {
      // Those that have begun hold memory, and so do not wait behind those that have not.
      const size_t line = std::hash<std::string>()(self->peer_.host) + size_t{self->has_begun_};
      if (ok) self->turns_.Await(line, *self->socket_->connection(), std::bind_front(step, self));
    });
  }

  void Linger() {
    if (!socket_->connection()->is_closed() && socket_->DropInput() != Next::kClosed)
      Await(Next::kReadable, &Handshake::Linger);
  }

  void LogRefusal() {
    const Time now = std::chrono::steady_clock::now();
    auto refusal = ServerTls::WhyRefused(*socket_->tls());
    if (refusal && now >= timer_.expiry()) {
      refusal = {absl::StrCat("it took more than ", kHandshakeTime.count(), " seconds")};
    } else if (!refusal || socket_->connection()->is_closed()) {
      return;
    }
    log_.Warn(refusal->cause, now, [&] {
      return absl::StrCat("refused a TLS handshake from ", peer_.address,
                          refusal->subject.empty() ? "" : " as " + Quote(refusal->subject), ": ",
                          refusal->cause);
    });
  }

  std::unique_ptr<Socket> socket_;
  const Peer peer_;
  ReadTurns& turns_;
  std::optional<SocketWaiter> waiter_;
  Timer timer_;
  LimitedLog& log_;
  const Serve serve_;
  bool has_begun_ = false;
};

}  // namespace

void ShakeHands(std::unique_ptr<Socket> socket, ReadTurns& turns, LimitedLog& log,
                std::function<void(std::unique_ptr<Socket>)> serve) {
  std::make_shared<Handshake>(std::move(socket), turns, log, std::move(serve))->Begin();
}

}  // namespace rnsign::server
