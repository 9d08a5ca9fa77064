// The forms of a server's address, and the sockets that they stand for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace rnsign {

struct Endpoint {
  int family;        // AF_INET, AF_INET6 or AF_UNIX.
  std::string host;  // Numeric, or a socket's path.
  std::string port;

  std::string Text() const;
  bool operator==(const Endpoint&) const = default;
};

// Where a client's calls go.
struct Target {
  // `address` is as for `Client::Connect`. The names in a list are looked up now, and only now.
  static absl::StatusOr<Target> Parse(const std::string& address, const std::string& server_name);

  // One fixed server, with no other replica to turn to.
  bool is_lone() const { return !is_list && !fixed.empty(); }
  // What it stands for now. Empty if the name is not found, or is for a DNS server of its own.
  std::vector<Endpoint> Endpoints() const;
  // The name that the servers' certificates must have.
  std::string CertificateName() const;

  std::string uri;        // For gRPC.
  std::string authority;  // Empty for gRPC's own choice.
  bool is_list = false;
  std::vector<Endpoint> fixed;  // Empty for a name.
};

// The endpoint that an error of gRPC's speaks of, if there is one.
std::optional<Endpoint> EndpointIn(std::string_view error);

}  // namespace rnsign
