#include "server/transport/listening_sockets.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <netdb.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <set>

#include "core/openssl.h"
#include "core/text.h"
#include "server/transport/listen_address.h"

namespace rnsign::server {
namespace {

// The kernel cuts it down to its own limit. `SOMAXCONN` is only 128 in older headers.
constexpr int kLongestBacklog = 65'535;

constexpr int kKind = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

// Only such a socket was left behind by a server that has gone.
bool RefusesConnections(const sockaddr& address, socklen_t size) {
  const int probe = socket(AF_UNIX, kKind, 0);
  const bool refuses = connect(probe, &address, size) != 0 && errno == ECONNREFUSED;
  close(probe);
  return refuses;
}

// It has the same place in the addresses of IPv4 and IPv6.
in_port_t& PortOf(sockaddr& address) { return reinterpret_cast<sockaddr_in&>(address).sin_port; }

absl::Status ErrorOf(int error) {
  if (error == 0) return absl::OkStatus();
  return absl::UnavailableError(error == EADDRINUSE ? "it is in use" : std::strerror(error));
}

}  // namespace

absl::StatusOr<ListeningSockets> ListeningSockets::Open(const std::string& address) {
  ListeningSockets sockets(address);
  RNSIGN_TRY(Annotate(IsSocketPath(address) ? sockets.ListenOnPath() : sockets.ListenOnPort(),
                      "cannot listen on " + Quote(address)));
  return sockets;
}

void ListeningSockets::Close() {
  if (!descriptors_.empty() && IsSocketPath(address_))
    unlink(std::string(PathOf(address_)).c_str());
  for (const int descriptor : std::exchange(descriptors_, {})) close(descriptor);
}

absl::Status ListeningSockets::ListenOnPath() {
  sockaddr_un path{.sun_family = AF_UNIX};
  PathOf(address_).copy(path.sun_path, sizeof path.sun_path - 1);
  const auto& address = reinterpret_cast<const sockaddr&>(path);
  std::error_code ignored;
  if (std::filesystem::is_socket(path.sun_path, ignored) &&
      RefusesConnections(address, sizeof path))
    unlink(path.sun_path);
  return ErrorOf(Listen(address, sizeof path));
}

absl::Status ListeningSockets::ListenOnPort() {
  const size_t colon = address_.rfind(':');
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(std::string_view(address_).substr(0, colon), "["), "]"));
  uint32_t port = 0;
  RNSIGN_CHECK(absl::SimpleAtoi(address_.substr(colon + 1), &port));
  // Either way of writing "every address" means those of both families.
  const bool is_every = host.empty() || host == "0.0.0.0" || host == "::";
  const addrinfo wanted{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(is_every ? nullptr : host.c_str(), "0", &wanted, &first))
    return absl::UnavailableError(gai_strerror(error));
  const Owned<addrinfo, freeaddrinfo> list(first);

  int error = 0;
  std::set<std::string> seen;
  for (addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen).second)
      continue;
    PortOf(*each->ai_addr) = htons(port);
    error = Listen(*each->ai_addr, each->ai_addrlen);
    if (error == EAFNOSUPPORT || error == EADDRNOTAVAIL) continue;  // The machine may lack IPv6.
    RNSIGN_TRY(ErrorOf(error));
    getsockname(descriptors_.back(), each->ai_addr, &each->ai_addrlen);
    port = ntohs(PortOf(*each->ai_addr));
  }
  address_ = WithPort(address_, static_cast<int>(port));
  return ErrorOf(descriptors_.empty() ? error : 0);
}

int ListeningSockets::Listen(const sockaddr& address, unsigned size) {
  constexpr int kOn = 1;
  const int descriptor = socket(address.sa_family, kKind, 0);
  if (descriptor < 0) return errno;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  if (address.sa_family == AF_INET6)
    setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &kOn, sizeof kOn);
  if (bind(descriptor, &address, size) == 0 && listen(descriptor, kLongestBacklog) == 0) {
    descriptors_.push_back(descriptor);
    return 0;
  }
  const int error = errno;
  close(descriptor);
  return error;
}

}  // namespace rnsign::server
