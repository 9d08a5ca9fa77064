// Who is at the other end of a socket.
#pragma once

#include <openssl/ssl.h>

#include <optional>

#include "server/policy/access.h"

namespace rnsign::server {

// Gives nothing if the peer has gone. `tls` is null, or a session whose certificate, if it has one,
// has been verified.
std::optional<Peer> PeerOfSocket(int descriptor, const SSL* tls);

}  // namespace rnsign::server
