#include "server/jwks_endpoint.h"

namespace rnsign::server {
namespace {

// The connections must fit the descriptors that are kept back from gRPC's callers.
constexpr HttpLimits kJwksLimits{
    .connections = 128, .connection_time = std::chrono::seconds(10), .awaits_request = true};

// A key that is not published looks like one that does not exist.
std::optional<Page> JwksPage(const KeyRing& keys, const std::vector<std::string>& path) {
  if (path.size() != 3 || path[0] != "keys" || path[2] != "jwks.json") return std::nullopt;
  const KeyFamily* family = keys.Find(path[1]).value_or(nullptr);
  if (family == nullptr || !family->policy.publish) return std::nullopt;
  // Some verifiers refuse application/jwk-set+json, and none refuses this.
  return Page{"application/json", family->Jwks() + "\n",
              std::chrono::seconds(family->policy.jwks_max_age_seconds)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpEndpoint>> ServeJwks(
    const std::string& address, std::function<std::shared_ptr<const KeyRing>()> keys) {
  const auto pages = [keys = std::move(keys)](const std::vector<std::string>& path) {
    return JwksPage(*keys(), path);
  };
  return HttpEndpoint::Start(address, pages, kJwksLimits);
}

}  // namespace rnsign::server
