// The RNSIGN_* variables, which say where the server is when a program or a flag does not.
#pragma once

#include "client/client.h"

namespace rnsign {

inline constexpr const char* kServerVariable = "RNSIGN_SERVER";

// Empty if it is not set.
std::string Variable(const char* name);

// Fills the TLS settings that `options` lacks. A certificate and its key count as one.
absl::Status AddTlsFromEnvironment(ClientOptions& options);

}  // namespace rnsign
