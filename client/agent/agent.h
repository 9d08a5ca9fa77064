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
  size_t max_connections = 8192;
};

class Agent {
 public:
  // It serves on a thread of its own. `signer` outlives it.
  static absl::StatusOr<std::unique_ptr<Agent>> Start(Client& signer, const AgentOptions& options);
  // Stops, and waits for any query that the signer has yet to answer.
  virtual ~Agent() = default;

  // The next search then asks the signer, however lately that was done.
  virtual void KeysHaveChanged() = 0;
  // Removes the socket and closes all connections. The modules send their open requests again, to
  // the next agent.
  virtual void Stop() = 0;
};

}  // namespace rnsign::agent
