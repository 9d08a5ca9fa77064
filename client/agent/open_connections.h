// An agent's connections, and which of them to close when there are too many. A module opens
// another when it needs one, and sends again a request that was cut off.
#pragma once

#include <unordered_map>

#include "client/agent/connection.h"

namespace rnsign::agent {

class OpenConnections {
 public:
  OpenConnections(Service& service, size_t most) : service_(service), most_(most) {}

  void Add(Socket socket);
  // Closes those that have been idle for longest. If all are in use, it closes some of the user,
  // and then of the process, that has most. To find them takes a look at all, so it closes several.
  void MakeRoom();
  void CloseAll() { connections_.clear(); }

 private:
  std::vector<const Connection*> Victims(size_t most) const;

  Service& service_;
  const size_t most_;
  std::unordered_map<const Connection*, std::shared_ptr<Connection>> connections_;
};

}  // namespace rnsign::agent
