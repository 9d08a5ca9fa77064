// A TLS handshake that is made only to see how it ends. Under TLS 1.3 a server refuses a client's
// certificate after the client has finished, and gRPC then reports no more than a closed socket.
#pragma once

#include <chrono>

#include "client/addresses.h"
#include "proto/tls_files.h"

namespace rnsign {

enum class Period : uint8_t { kValid, kExpired, kNotYetValid };

struct Trial {
  bool is_listening = false;
  bool is_shaken = false;              // This end got through its half of the handshake.
  bool wants_certificate = false;      // The server asked for one.
  bool is_dropped = false;             // The server hung up, with no alert and no data.
  Period own_period = Period::kValid;  // Of this end's certificate.
  std::string error;                   // In OpenSSL's words.
};

// Sends nothing but the handshake. The server is verified only if `files` has an authority, since
// gRPC's default CAs need not be OpenSSL's.
Trial TryHandshake(const Endpoint& endpoint, const TlsFiles& files, const std::string& server_name,
                   std::chrono::steady_clock::time_point deadline);

}  // namespace rnsign
