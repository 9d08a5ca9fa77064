#include "server/transport/listen_address.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <arpa/inet.h>
#include <sys/un.h>

#include "core/text.h"

namespace rnsign::server {
namespace {

constexpr std::string_view kUnix = "unix:";

bool IsLoopback(std::string_view host) {
  if (absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]")) {
    in6_addr v6{};
    return inet_pton(AF_INET6, std::string(host).c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
  }
  in_addr v4{};
  return host == "localhost" ||
         (inet_pton(AF_INET, std::string(host).c_str(), &v4) == 1 && ntohl(v4.s_addr) >> 24 == 127);
}

}  // namespace

bool IsSocketPath(std::string_view address) { return address.starts_with(kUnix); }

std::string_view PathOf(std::string_view address) {
  return absl::StripPrefix(address.substr(kUnix.size()), "//");
}

absl::Status CheckListenAddress(std::string_view address) {
  if (IsSocketPath(address)) {
    constexpr size_t kMaxPathBytes = sizeof(sockaddr_un::sun_path) - 1;
    if (!PathOf(address).empty() && PathOf(address).size() <= kMaxPathBytes)
      return absl::OkStatus();
    return Invalid("a socket's path must have 1 to ", kMaxPathBytes, " bytes");
  }
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string_view::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port > 65535) {
    return Invalid("cannot listen on ", Quote(address), ": write HOST:PORT or unix:PATH");
  }
  return absl::OkStatus();
}

bool IsLocal(std::string_view address) {
  return IsSocketPath(address) || IsLoopback(address.substr(0, address.rfind(':')));
}

std::string WithPort(std::string_view address, int port) {
  if (IsSocketPath(address)) return std::string(address);
  return absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

}  // namespace rnsign::server
