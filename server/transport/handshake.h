// Takes a socket from its acceptance until it can carry calls.
#pragma once

#include "program/limited_log.h"
#include "server/transport/read_turns.h"

namespace rnsign::server {

// Calls `serve` if the TLS handshake succeeds, and otherwise logs why it did not. Who the client is
// cannot be known yet, so the turns go round the hosts.
// Needs: the thread of `turns`, on which all of it happens. The log outlives that thread.
void ShakeHands(std::unique_ptr<Socket> socket, ReadTurns& turns, LimitedLog& log,
                std::function<void(std::unique_ptr<Socket>)> serve);

}  // namespace rnsign::server
