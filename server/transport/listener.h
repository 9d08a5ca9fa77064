// Accepts connections for a gRPC server. gRPC's own listener would neither say who is at the other
// end of a Unix socket, nor what each connection holds, nor why a handshake failed, and it cannot
// close one connection to make room for another.
#pragma once

#include <grpcpp/passive_listener.h>

#include "core/status.h"
#include "server/transport/connections.h"

namespace rnsign::server {

class ServerTls;

struct ListenerOptions {
  std::string address;             // HOST:PORT or unix:PATH.
  const ServerTls* tls = nullptr;  // Null for plain text.
  size_t threads = 1;              // To read and write. One more accepts, and shakes hands.
  // Gives how many connections there may be, under that limit of open files.
  size_t (*allowed_sockets)(size_t open_files) = nullptr;
  // False holds all input back for a moment.
  std::function<bool()> may_read;
};

class Listener {
 public:
  // `server` has been started. It, and the TLS, outlive the listener.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(
      const ListenerOptions& options, std::shared_ptr<Connections> connections,
      grpc::experimental::PassiveListener& server);
  // Ends all connections. Peers have a second to read what has been sent to them. Their open calls
  // get UNAVAILABLE, which they retry, where gRPC's own shutdown would give them CANCELLED.
  virtual ~Listener() = default;

  // With the real port, if 0 was asked for.
  virtual const std::string& address() const = 0;
};

}  // namespace rnsign::server
