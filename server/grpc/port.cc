#include "server/grpc/port.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include "server/grpc/input_brake.h"
#include "server/grpc/wire.h"
#include "signer/platform.h"

namespace rnsign::server {
namespace {

using namespace std::chrono_literals;

// A client keeps further calls waiting.
constexpr int kMaxCallsOfConnection = 2048;
// What a client may send on a call before the server reads it. A full batch of SHA-256 or SHA-384
// digests fits.
constexpr int kWindowBytes = 256 << 10;
constexpr size_t kMaxTrafficThreads = 4;

// For keys, logs, GPUs and the other ports.
size_t ReservedFiles(size_t open_files) { return std::min<size_t>(256, open_files * 3 / 4); }

void SetTime(grpc::ServerBuilder& builder, const char* name, std::chrono::milliseconds time) {
  builder.AddChannelArgument(name, static_cast<int>(time.count()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Port>> Port::ForCalls(
    const std::string& address, const ServerTls* tls, std::chrono::seconds max_age,
    std::shared_ptr<Connections> connections,
    std::span<const std::unique_ptr<KeyService>> services) {
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  for (const auto& service : services) builder.RegisterService(service.get());
  // gRPC's own limit on memory would drop anyone's calls, so it has none. Threads serve reflection.
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(16));
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsOfConnection);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kWindowBytes);
  SetTime(builder, GRPC_ARG_KEEPALIVE_TIME_MS, 60s);
  SetTime(builder, GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5s);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  if (max_age > 0s) {
    SetTime(builder, GRPC_ARG_MAX_CONNECTION_AGE_MS, max_age);
    // A stream that began at the last moment still lives out its own age.
    SetTime(builder, GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS, max_age + 5min);
  }
  return Start(builder,
               {address, tls, std::min(AvailableCores(), kMaxTrafficThreads),
                [](size_t open_files) { return open_files - ReservedFiles(open_files); }},
               std::move(connections));
}

absl::StatusOr<std::unique_ptr<Port>> Port::ForProbes(const std::string& address) {
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(4));
  builder.SetMaxReceiveMessageSize(1024);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 8);
  SetTime(builder, GRPC_ARG_MAX_CONNECTION_IDLE_MS, 60s);
  return Start(builder,
               {.address = address,
                .allowed_sockets = [](size_t open_files) { return ReservedFiles(open_files) / 4; }},
               std::make_shared<Connections>("health", kLimitsForProbes,
                                             [](const Peer& peer) { return peer.host; }));
}

absl::StatusOr<std::unique_ptr<Port>> Port::Start(grpc::ServerBuilder& builder,
                                                  ListenerOptions options,
                                                  std::shared_ptr<Connections> connections) {
  // A small compressed request could stand for a huge one; nor do digests compress.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  // gRPC would widen every call's window to several megabytes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // gRPC would count calls that have just ended as open, and so refuse a client that keeps within
  // the limit on them. The brake bounds those.
  builder.AddChannelArgument("grpc.http.overload_protection", 0);
  auto port = std::make_unique<Port>();
  builder.RegisterService(&port->health_);
  options.may_read =
      std::bind_front(&InputBrake::MayRead, &InputBrake::AddTo(builder, connections));
  // TLS ends in the listener.
  builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(), port->inlet_);
  port->server_ = builder.BuildAndStart();
  if (!port->server_) return absl::InternalError("gRPC did not start");
  RNSIGN_ASSIGN(port->listener_, Listener::Start(options, std::move(connections), *port->inlet_));
  return port;
}

Port::~Port() {
  listener_.reset();
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

}  // namespace rnsign::server
