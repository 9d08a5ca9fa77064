#include "server/listen_address.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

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

absl::Status CheckSocketPath(std::string_view path) {
  absl::ConsumePrefix(&path, "//");
  sockaddr_un target{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof target.sun_path) {
    return Invalid("a socket's path must have 1 to ", sizeof target.sun_path - 1, " bytes");
  }
  std::ranges::copy(path, target.sun_path);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const bool taken = connect(probe, reinterpret_cast<const sockaddr*>(&target), sizeof target) == 0;
  close(probe);
  if (!taken) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("cannot listen on ", Quote(path), ": it is in use"));
}

}  // namespace

absl::Status CheckListenAddress(std::string_view address) {
  if (absl::ConsumePrefix(&address, kUnix)) return CheckSocketPath(address);
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string_view::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port > 65535) {
    return Invalid("cannot listen on ", Quote(address), ": write HOST:PORT or unix:PATH");
  }
  if (IsLoopback(address.substr(0, colon))) return absl::OkStatus();
  return Invalid("will not listen on ", Quote(address),
                 ": with no TLS, anyone who connects can sign. Use a loopback address such as "
                 "127.0.0.1:50051, or unix:PATH");
}

std::string WithPort(std::string_view address, int port) {
  if (address.starts_with(kUnix)) return std::string(address);
  return absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

}  // namespace rnsign::server
