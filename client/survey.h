// Finds out why a client cannot connect. gRPC reports the last failure of one replica, and often
// without its cause, so this tries a handshake with each.
#pragma once

#include <optional>

#include "client/addresses.h"
#include "proto/tls_files.h"

namespace rnsign {

struct Survey {
  std::string cause;  // Of a failed handshake, with its remedy. Empty if none was found.
  bool every_handshake_fails = false;
  bool is_any_listening = false;
};

// `grpc_error` is what the call failed with. Takes up to 2 seconds, after looking up the name.
Survey SurveyServers(const Target& target, const std::optional<TlsFiles>& tls,
                     std::string_view grpc_error);

}  // namespace rnsign
