#include "client/addresses.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <netdb.h>

#include "core/openssl.h"
#include "core/text.h"

namespace rnsign {
namespace {

std::string_view HostOf(std::string_view address) {
  if (address.starts_with('[')) return address.substr(1, address.find(']') - 1);
  const bool has_port = std::ranges::count(address, ':') == 1;
  return has_port ? address.substr(0, address.find(':')) : address;
}

// gRPC would take it modulo 65536, and call some other service.
absl::Status CheckPort(std::string_view address) {
  const size_t colon = address.rfind(':');
  uint64_t port = 0;
  if (colon != address.npos && absl::SimpleAtoi(address.substr(colon + 1), &port) && port > 65535)
    return Invalid("the port of ", Quote(address), " is above 65535");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Endpoint>> Resolve(std::string_view address, int flags) {
  const size_t colon = address.rfind(':');
  uint32_t number = 0;
  if (colon == address.npos || !absl::SimpleAtoi(address.substr(colon + 1), &number) ||
      number > 65535)
    return Invalid("the address ", Quote(address), " is not HOST:PORT");
  const std::string host(HostOf(address.substr(0, colon)));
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
      endpoints.push_back({each->ai_family, text.data(), absl::StrCat(number)});
  }
  return endpoints;
}

std::vector<Endpoint> ResolveOrNone(std::string_view address, int flags) {
  return Resolve(address, flags).value_or(std::vector<Endpoint>());
}

// Names that have vanished are passed over, as replicas that are down.
absl::StatusOr<std::vector<Endpoint>> ResolveAll(const std::vector<std::string_view>& addresses) {
  std::vector<Endpoint> endpoints;
  absl::Status missing;
  for (const std::string_view address : addresses) {
    const auto found = Resolve(absl::StripAsciiWhitespace(address), 0);
    if (absl::IsInvalidArgument(found.status())) return found.status();
    missing.Update(found.status());
    if (found.ok()) endpoints.insert(endpoints.end(), found->begin(), found->end());
  }
  if (endpoints.empty()) RNSIGN_TRY(missing);
  return endpoints;
}

// gRPC takes a list only as numeric addresses of one family.
std::string ListUri(const std::vector<Endpoint>& endpoints) {
  const bool ipv6 = std::ranges::count(endpoints, AF_INET6, &Endpoint::family) > 0;
  const auto write = [ipv6](std::string* out, const Endpoint& each) {
    const bool is_mapped = ipv6 && each.family == AF_INET;
    *out += (is_mapped ? Endpoint{AF_INET6, "::ffff:" + each.host, each.port} : each).Text();
  };
  return absl::StrCat(ipv6 ? "ipv6:" : "ipv4:", absl::StrJoin(endpoints, ",", write));
}

}  // namespace

std::string Endpoint::Text() const {
  if (family == AF_UNIX) return "unix:" + host;
  return family == AF_INET6 ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

absl::StatusOr<Target> Target::Parse(const std::string& address, const std::string& server_name) {
  Target target{.uri = address, .authority = server_name};
  if (std::string_view path = address; absl::ConsumePrefix(&path, "unix:")) {
    target.fixed = {{AF_UNIX, std::string(path)}};
  } else if (address.find(',') == address.npos) {
    RNSIGN_TRY(CheckPort(address));
    target.fixed = ResolveOrNone(address, AI_NUMERICHOST);
  } else {
    const std::vector<std::string_view> addresses = absl::StrSplit(address, ',');
    RNSIGN_ASSIGN(target.fixed, ResolveAll(addresses));
    target.uri = ListUri(target.fixed);
    target.is_list = true;
    if (server_name.empty()) target.authority = absl::StripAsciiWhitespace(addresses.front());
  }
  return target;
}

std::vector<Endpoint> Target::Endpoints() const {
  if (!fixed.empty()) return fixed;
  const std::string_view name = absl::StripPrefix(absl::StripPrefix(uri, "dns:"), "///");
  return name.starts_with("//") ? std::vector<Endpoint>() : ResolveOrNone(name, 0);
}

std::string Target::CertificateName() const {
  if (!authority.empty()) return std::string(HostOf(authority));
  if (uri.starts_with("unix:")) return fixed.front().host;
  const std::string_view rest = absl::StripPrefix(uri, "dns:");
  return std::string(HostOf(rest.substr(rest.rfind('/') + 1)));
}

std::optional<Endpoint> EndpointIn(std::string_view error) {
  for (std::string_view word : absl::StrSplit(error, ' ')) {
    if (!absl::ConsumePrefix(&word, "ipv4:") && !absl::ConsumePrefix(&word, "ipv6:")) continue;
    const std::vector<Endpoint> found = ResolveOrNone(
        absl::StrReplaceAll(absl::StripSuffix(word, ":"), {{"%5B", "["}, {"%5D", "]"}}),
        AI_NUMERICHOST);
    if (!found.empty()) return found.front();
  }
  return std::nullopt;
}

}  // namespace rnsign
