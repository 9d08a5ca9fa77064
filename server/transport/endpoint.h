// Carries a socket's bytes to and from gRPC, and charges its connection for what gRPC keeps.
#pragma once

#include <grpc/event_engine/event_engine.h>

#include "server/transport/read_turns.h"

namespace rnsign::server {

using Endpoint = grpc_event_engine::experimental::EventEngine::Endpoint;

// gRPC tells a call nothing of its connection but the peer's address, so that is `unix:` and the
// connection's id.
std::unique_ptr<Endpoint> MakeEndpoint(std::unique_ptr<Socket> socket, ReadTurns& turns);

}  // namespace rnsign::server
