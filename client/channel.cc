#include "client/channel.h"

#include <grpcpp/create_channel.h>

namespace rnsign {
namespace {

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

std::shared_ptr<grpc::Channel> OpenChannel(const Target& target, const ClientOptions& options,
                                           const Tls* tls) {
  grpc::ChannelArguments arguments;
  if (!target.authority.empty()) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, target.authority);
  // With no other replica to turn to, a sick server's own answer says more than its health does.
  arguments.SetServiceConfigJSON(ServiceConfig(!target.is_lone(), options.retry_for.count() > 0));
  arguments.SetInt(GRPC_ARG_PER_RPC_RETRY_BUFFER_SIZE, 1 << 20);
  arguments.SetMaxReceiveMessageSize(64 << 20);  // For a list of many keys and their versions.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  // A name is looked up again when a connection is lost or fails, and by default no sooner than 30
  // seconds after the last time. All its replicas may be replaced in less.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // Despite its name, this is how long an address that has vanished can keep calls waiting.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  // A machine that dies says nothing, so its calls are given up when it misses a ping.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 10'000);
  // Otherwise a connection whose calls are all waiting gets two pings, and then one a minute.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(
      target.uri, tls != nullptr ? tls->ForClient() : grpc::InsecureChannelCredentials(),
      arguments);
}

}  // namespace rnsign
