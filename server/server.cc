#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <future>
#include <thread>

#include "core/log.h"
#include "grpc/health/v1/health.pb.h"
#include "proto/tls.h"
#include "server/gpu_loss.h"
#include "server/grpc/wire.h"
#include "server/kms/service.h"
#include "server/listen_address.h"
#include "server/metrics_endpoint.h"

namespace rnsign::server {

struct Listener {
  std::unique_ptr<grpc::Server> server;
  std::string address;
};

namespace {

using namespace std::chrono_literals;

// For requests that are on their way in. Past it, gRPC itself slows senders and then drops calls.
constexpr size_t kTransportBytes = size_t{512} << 20;
// SERVING for as long as the process answers at all, so that a probe never restarts a draining
// server. Only `on_gpu_loss` can change that.
constexpr const char* kLiveness = "liveness";

absl::Status CannotListen(std::string_view address) {
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", Quote(address), ": it is in use, or not permitted"));
}

void EnableHealthAndReflection() {
  grpc::EnableDefaultHealthCheckService(true);
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

absl::StatusOr<Listener> Listen(grpc::ServerBuilder& builder, const std::string& address,
                                const Tls* tls) {
  if (IsSocketInUse(address)) return CannotListen(address);
  // Otherwise a second server would share the port, silently.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A small compressed request could stand for a huge one; nor do digests compress.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  int port = 0;
  builder.AddListeningPort(
      address, tls != nullptr ? tls->ForServer() : grpc::InsecureServerCredentials(), &port);
  Listener listener{builder.BuildAndStart(), WithPort(address, port)};
  if (!listener.server) return CannotListen(address);
  listener.server->GetHealthCheckService()->SetServingStatus(kLiveness, true);
  return listener;
}

void SetConnectionRules(const ServerOptions& options, grpc::ServerBuilder& builder) {
  const auto set = [&](const char* name, std::chrono::milliseconds time) {
    builder.AddChannelArgument(name, static_cast<int>(time.count()));
  };
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kTransportBytes).SetMaxThreads(16));
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  set(GRPC_ARG_KEEPALIVE_TIME_MS, 60s);
  set(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5s);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  if (options.max_age_seconds == 0) return;
  const std::chrono::seconds max_age(options.max_age_seconds);
  set(GRPC_ARG_MAX_CONNECTION_AGE_MS, max_age);
  // A stream that began at the last moment still lives out its own age.
  set(GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS, max_age + 5min);
}

// Anyone may connect to the port for probes, so it gives little.
void SetProbeRules(grpc::ServerBuilder& builder) {
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(size_t{32} << 20).SetMaxThreads(4));
  builder.SetMaxReceiveMessageSize(1024);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 8);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 60'000);
}

}  // namespace

absl::Status CheckSetup(const ServerOptions& options, const std::vector<Grant>& grants) {
  RNSIGN_TRY(CheckListenAddress(options.listen));
  for (const std::string& address : {options.health_listen, options.metrics_listen}) {
    if (!address.empty()) RNSIGN_TRY(CheckListenAddress(address));
  }
  if (IsSocketPath(options.metrics_listen)) return Invalid("metrics need HOST:PORT");
  const bool knows_callers = !options.tls.authority.empty();
  if (knows_callers && options.tls.certificate.empty())
    return Invalid("--tls-client-ca needs --tls-cert and --tls-key");
  if (!grants.empty() && !knows_callers)
    return Invalid("callers are known by their certificates, so grants need --tls-client-ca");
  if (grants.empty() && !IsLocal(options.listen) && !options.insecure) {
    return Invalid("will not listen on ", Quote(options.listen), ": anyone ",
                   knows_callers ? "with a certificate" : "who connects",
                   " could sign with any key. Use a loopback address or unix:PATH, or client "
                   "certificates and [callers] grants, or pass --insecure");
  }
  return Tls::Load(options.tls).status();
}

class Server::Parts final {
 public:
  Parts(Signer& signer, ServerOptions options, std::shared_ptr<Metrics> metrics,
        std::unique_ptr<Tls> tls, std::unique_ptr<AuditLog> audit)
      : signer_(signer),
        options_(std::move(options)),
        metrics_(std::move(metrics)),
        tls_(std::move(tls)),
        audit_(std::move(audit)),
        gate_(signer, *metrics_, audit_.get()),
        services_{MakeSignerService({gate_, open_calls_}), MakeKmsService({gate_, open_calls_})} {}

  absl::Status Start() {
    EnableHealthAndReflection();
    if (!options_.metrics_listen.empty()) RNSIGN_TRY(ExposeMetrics());
    grpc::ServerBuilder builder;
    SetConnectionRules(options_, builder);
    for (const NamedService& each : services_) builder.RegisterService(each.service.get());
    RNSIGN_ASSIGN(main_, Listen(builder, options_.listen, tls_.get()));
    if (!options_.health_listen.empty()) {
      grpc::ServerBuilder bare;
      SetProbeRules(bare);
      RNSIGN_ASSIGN(health_, Listen(bare, options_.health_listen, nullptr));
    }
    SetHealth(true);
    keeper_ = std::thread([this, stop = stop_keeper_.get_future()] {
      while (stop.wait_for(200ms) == std::future_status::timeout) KeepHouse();
    });
    return absl::OkStatus();
  }

  void Stop() {
    stop_keeper_.set_value();
    if (keeper_.joinable()) keeper_.join();
    SetHealth(false);
    if (const size_t open = open_calls_.Drain(Seconds(options_.grace_seconds)); open > 0)
      Log(Severity::kWarning, "the grace period is over; cancelling ", open, " calls");
    // Clients that watch health never hang up, so this is only the time for last replies to leave.
    const auto deadline = std::chrono::system_clock::now() + 1s;
    for (const Listener* listener : {&main_, &health_}) {
      if (listener->server) listener->server->Shutdown(deadline);
    }
    metrics_endpoint_.reset();
  }

  std::vector<prometheus::MetricFamily> Collect() const {
    const OpenCalls::Totals calls = open_calls_.totals();
    return metrics_->Collect(signer_, {is_serving_, calls.calls, calls.unsent_bytes, calls.aborted,
                                       tls_ ? std::optional(tls_->expiry()) : std::nullopt});
  }

 private:
  friend class Server;

  absl::Status ExposeMetrics() {
    RNSIGN_ASSIGN(metrics_endpoint_,
                  ServeMetrics(options_.metrics_listen, [this] { return Collect(); }));
    metrics_address_ = metrics_endpoint_->address();
    return absl::OkStatus();
  }

  void KeepHouse() {
    if (tls_) tls_->Refresh();
    if (audit_) audit_->TryToRecover();
    if (options_.max_age_seconds > 0)
      open_calls_.RetireStreams(std::chrono::steady_clock::now() -
                                std::chrono::seconds(options_.max_age_seconds));
    if (options_.on_gpu_loss == kFailLiveness && is_live_ && gpus_.LostSinceStart()) FailLiveness();
    const bool can_sign = signer_.CanSign() && (!audit_ || audit_->works());
    if (can_sign == is_serving_) return;
    Log(can_sign ? Severity::kInfo : Severity::kError, "health is now ",
        can_sign ? "SERVING" : "NOT_SERVING");
    SetHealth(can_sign);
  }

  void FailLiveness() {
    is_live_ = false;
    Log(Severity::kError, "liveness is now NOT_SERVING, because a GPU needs a restart");
    SetStatus(kLiveness, false);
  }

  void SetHealth(bool serving) {
    is_serving_ = serving;
    SetStatus("", serving);
    for (const NamedService& each : services_) SetStatus(each.name, serving);
  }

  void SetStatus(const char* service, bool serving) {
    for (const Listener* each : {&main_, &health_}) {
      if (each->server) each->server->GetHealthCheckService()->SetServingStatus(service, serving);
    }
  }

  Signer& signer_;
  const GpuLossWatch gpus_{signer_};
  const ServerOptions options_;
  const std::shared_ptr<Metrics> metrics_;
  const std::unique_ptr<Tls> tls_;         // May be null.
  const std::unique_ptr<AuditLog> audit_;  // May be null.
  Gate gate_;
  OpenCalls open_calls_;
  const std::array<NamedService, 2> services_;
  Listener main_, health_;
  std::unique_ptr<HttpEndpoint> metrics_endpoint_;
  std::string metrics_address_;
  std::atomic<bool> is_serving_ = false;
  bool is_live_ = true;  // The keeper's.
  std::promise<void> stop_keeper_;
  std::thread keeper_;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Signer& signer, const ServerOptions& options,
                                                      const std::vector<Grant>& grants,
                                                      std::shared_ptr<Metrics> metrics) {
  RNSIGN_TRY(CheckSetup(options, grants));
  std::unique_ptr<Tls> tls;
  if (!options.tls.certificate.empty()) {
    RNSIGN_ASSIGN(tls, Tls::Load(options.tls));
  }
  std::unique_ptr<AuditLog> audit;
  if (!options.audit_log.empty()) {
    RNSIGN_ASSIGN(audit, AuditLog::Open(options.audit_log));
  }
  if (!metrics) metrics = std::make_shared<Metrics>();
  std::unique_ptr<Server> server(new Server(std::make_shared<Parts>(
      signer, options, std::move(metrics), std::move(tls), std::move(audit))));
  server->Publish(grants);
  RNSIGN_TRY(server->parts_->Start());
  return server;
}

Server::~Server() { parts_->Stop(); }

const std::string& Server::address() const { return parts_->main_.address; }
const std::string& Server::health_address() const { return parts_->health_.address; }
const std::string& Server::metrics_address() const { return parts_->metrics_address_; }

void Server::Publish(const std::vector<Grant>& grants) { parts_->gate_.Publish(grants); }

}  // namespace rnsign::server
