// Where the server may listen.
#pragma once

#include <string>
#include <string_view>

#include "core/status.h"

namespace rnsign::server {

// Anyone who can connect can sign, so only loopback addresses and Unix sockets pass. A socket's
// path must be free: gRPC would silently take it from a running server.
absl::Status CheckListenAddress(std::string_view address);

// The address with the port that the system chose in place of port 0.
std::string WithPort(std::string_view address, int port);

}  // namespace rnsign::server
