#include "client/channel.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <grpcpp/create_channel.h>
#include <netdb.h>

#include "core/openssl.h"
#include "core/text.h"

namespace rnsign {
namespace {

struct Endpoint {
  bool is_ipv6;
  std::string host;  // Numeric.
  std::string port;
};

absl::StatusOr<std::vector<Endpoint>> Resolve(std::string_view address, int flags) {
  const size_t colon = address.rfind(':');
  uint32_t number = 0;
  if (colon == address.npos || !absl::SimpleAtoi(address.substr(colon + 1), &number) ||
      number > 65535)
    return Invalid("the address ", Quote(address), " is not HOST:PORT");
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo wanted{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &wanted, &first); error != 0)
    return absl::UnavailableError(
        absl::StrCat("cannot find the host ", Quote(host), ": ", gai_strerror(error)));
  const Owned<addrinfo, freeaddrinfo> list(first);
  std::vector<Endpoint> endpoints;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0)
      endpoints.push_back({each->ai_family == AF_INET6, text.data(), absl::StrCat(number)});
  }
  return endpoints;
}

// gRPC takes a list only as numeric addresses of one family. Names that have vanished are passed
// over, as replicas that are down.
absl::StatusOr<std::string> ListTarget(const std::vector<std::string_view>& addresses) {
  std::vector<Endpoint> endpoints;
  absl::Status missing;
  for (const std::string_view address : addresses) {
    const auto found = Resolve(absl::StripAsciiWhitespace(address), 0);
    if (absl::IsInvalidArgument(found.status())) return found.status();
    missing.Update(found.status());
    if (found.ok()) endpoints.insert(endpoints.end(), found->begin(), found->end());
  }
  if (endpoints.empty()) RNSIGN_TRY(missing);
  const bool ipv6 = std::ranges::any_of(endpoints, &Endpoint::is_ipv6);
  const auto write = [ipv6](std::string* out, const Endpoint& each) {
    absl::StrAppend(out, ipv6 ? "[" : "", ipv6 && !each.is_ipv6 ? "::ffff:" : "", each.host,
                    ipv6 ? "]:" : ":", each.port);
  };
  return absl::StrCat(ipv6 ? "ipv6:" : "ipv4:", absl::StrJoin(endpoints, ",", write));
}

std::string ServiceConfig(bool watches_health, bool retries) {
  constexpr std::string_view kHealth =
      R"(, "healthCheckConfig": {"serviceName": "rnsign.v1.Signer"})";
  constexpr std::string_view kRetries = R"(, "methodConfig": [{
      "name": [{"service": "rnsign.v1.Signer"}],
      "retryPolicy": {"maxAttempts": 4, "initialBackoff": "0.02s", "maxBackoff": "0.5s",
                      "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"]}}])";
  return absl::StrCat(R"({"loadBalancingConfig": [{"round_robin": {}}])",
                      watches_health ? kHealth : "", retries ? kRetries : "", "}");
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const std::string& address,
                                                           const ClientOptions& options,
                                                           const Tls* tls) {
  grpc::ChannelArguments arguments;
  std::string target = address;
  std::string authority = options.tls_server_name;
  const bool is_socket = address.starts_with("unix:");
  if (!is_socket && address.find(',') != address.npos) {
    const std::vector<std::string_view> addresses = absl::StrSplit(address, ',');
    RNSIGN_ASSIGN(target, ListTarget(addresses));
    if (authority.empty()) authority = absl::StripAsciiWhitespace(addresses.front());
  }
  if (!authority.empty()) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, authority);
  // With no other replica to turn to, a sick server's own answer says more than its health does.
  const bool is_lone = is_socket || (target == address && Resolve(address, AI_NUMERICHOST).ok());
  arguments.SetServiceConfigJSON(ServiceConfig(!is_lone, options.retry_for.count() > 0));
  arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, 1 << 20);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  // A machine that dies says nothing, so its calls are given up when it misses a ping.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 10'000);
  return grpc::CreateCustomChannel(
      target, tls != nullptr ? tls->ForClient() : grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace rnsign
