// Where the server listens: HOST:PORT or unix:PATH.
#pragma once

#include <string>
#include <string_view>

#include "core/status.h"

namespace rnsign::server {

absl::Status CheckListenAddress(std::string_view address);
bool IsSocketPath(std::string_view address);
// Needs: the address is that of a Unix socket.
std::string_view PathOf(std::string_view address);
// Whether only this machine can connect: a loopback address or a Unix socket.
bool IsLocal(std::string_view address);

// The address with the port that the system chose in place of port 0.
std::string WithPort(std::string_view address, int port);

}  // namespace rnsign::server
