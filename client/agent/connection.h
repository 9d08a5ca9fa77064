// One module's connection: a request is read, answered and replied to, and then the next.
#pragma once

#include <boost/asio/local/stream_protocol.hpp>

#include "client/agent/service.h"

namespace rnsign::agent {

using Socket = asio::local::stream_protocol::socket::rebind_executor<Executor>::other;

// However its peer behaves, it holds a few KiB, a small send buffer, one signature and no thread.
// To destroy it closes the socket, and gives up the request.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // `on_end` should destroy it.
  Connection(Socket socket, Peer peer, Service& service, std::function<void(Connection&)> on_end)
      : socket_(std::move(socket)), peer_(peer), service_(service), on_end_(std::move(on_end)) {}

  void Start() { Read(); }

  const Peer& peer() const { return peer_; }
  // `kNever` while a request is being answered. A peer that does not read its reply counts as idle.
  Time IdleSince() const { return answer_ ? kNever : last_change_; }

 private:
  // It reads while it answers too, so as to see the peer hang up.
  void Read();
  // Takes the next request, if the last is done with.
  void Advance();
  void Dismiss(std::string_view fault);
  void Send(Reply reply);
  void OnHangUp();

  Socket socket_;
  const Peer peer_;
  Service& service_;
  const std::function<void(Connection&)> on_end_;

  std::string input_;
  Service::Ticket answer_;  // Of the request that is being answered.
  bool is_sending_ = false;
  Time last_change_ = Clock().Now();  // When it was opened, or an answer was begun or ended.
};

}  // namespace rnsign::agent
