// What `rnsign agent` runs: it serves the PKCS#11 module's requests from one `Client`.
#pragma once

#include <memory>

#include "client/agent/catalog.h"
#include "client/agent/socket_file.h"

namespace rnsign::agent {

struct AgentOptions {
  SocketSettings socket;
  Catalog catalog;
  Priority priority = Priority::kBulk;
  // Beyond this, the process that has the most connections loses one, and its module opens another
  // when it needs to.
  size_t max_connections = 8192;
};

class Agent {
 public:
  // It serves on a thread of its own. `signer` outlives it.
  static absl::StatusOr<std::unique_ptr<Agent>> Start(Client& signer, const AgentOptions& options);
  // Stops, and waits for any query that the signer has yet to answer.
  virtual ~Agent() = default;

  // Removes the socket and closes all connections. The modules send their open requests again, to
  // the next agent.
  virtual void Stop() = 0;
};

}  // namespace rnsign::agent
