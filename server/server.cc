#include "server/server.h"

#include "core/log.h"
#include "server/chore.h"
#include "server/gpu_loss.h"
#include "server/grpc/port.h"
#include "server/grpc/service.h"
#include "server/jwks_endpoint.h"
#include "server/kms/service.h"
#include "server/metrics_endpoint.h"
#include "server/transport/listen_address.h"
#include "server/transport/server_tls.h"

namespace rnsign::server {
namespace {

// SERVING for as long as the process answers at all, so that a probe never restarts a draining
// server. Only `on_gpu_loss` can change that.
constexpr const char* kLiveness = "liveness";

}  // namespace

absl::Status CheckSetup(const ServerOptions& options, const std::vector<Grant>& grants) {
  RNSIGN_TRY(CheckListenAddress(options.listen));
  for (const std::string& address :
       {options.health_listen, options.metrics_listen, options.jwks_listen}) {
    if (!address.empty()) RNSIGN_TRY(CheckListenAddress(address));
  }
  if (IsSocketPath(options.metrics_listen)) return Invalid("metrics need HOST:PORT");
  if (IsSocketPath(options.jwks_listen)) return Invalid("JWK Sets need HOST:PORT");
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
  return options.tls == TlsFiles() ? absl::OkStatus() : ServerTls::Load(options.tls).status();
}

class Server::Parts final {
 public:
  Parts(Signer& signer, ServerOptions options, std::shared_ptr<Metrics> metrics,
        std::unique_ptr<ServerTls> tls, std::unique_ptr<AuditLog> audit)
      : signer_(signer),
        options_(std::move(options)),
        metrics_(std::move(metrics)),
        tls_(std::move(tls)),
        audit_(std::move(audit)),
        gate_(signer, *metrics_, audit_.get()) {}

  absl::Status Start() {
    if (!options_.metrics_listen.empty()) RNSIGN_TRY(ExposeMetrics());
    if (!options_.jwks_listen.empty()) RNSIGN_TRY(ExposeJwks());
    RNSIGN_ASSIGN(main_, Port::ForCalls(options_.listen, tls_.get(),
                                        std::chrono::seconds(options_.max_age_seconds),
                                        connections_, services_));
    address_ = main_->address();
    if (!options_.health_listen.empty()) {
      RNSIGN_ASSIGN(probes_, Port::ForProbes(options_.health_listen));
      health_address_ = probes_->address();
    }
    SetStatus(kLiveness, true);
    SetHealth(true);
    keeper_.emplace([this] { KeepHouse(); });
    // Apart from the rest, as reading a file may hang.
    if (tls_) tls_keeper_.emplace([this] { tls_->Refresh(); });
    return absl::OkStatus();
  }

  void Drain() {
    if (!keeper_) return;
    keeper_.reset();
    SetHealth(false);
    if (const size_t open = open_calls_.Drain(Seconds(options_.grace_seconds)); open > 0)
      Log(Severity::kWarning, "the grace period is over; cancelling ", open, " calls");
  }

  void Stop() {
    Drain();
    main_.reset();
    probes_.reset();
    metrics_endpoint_.reset();
    jwks_endpoint_.reset();
  }

  std::vector<prometheus::MetricFamily> Collect() const {
    const Connections::Totals totals = connections_->totals();
    return metrics_->Collect(
        signer_, {.is_serving = is_serving_,
                  .open_calls = open_calls_.count(),
                  .unsent_bytes = totals.held[kReplyBytes],
                  .dropped_readers = totals.dropped_replies,
                  .certificate_expiry = tls_ ? std::optional(tls_->expiry()) : std::nullopt,
                  .connections = totals.held[kSockets],
                  .connection_bytes = totals.held[kCallBytes],
                  .dropped_connections = totals.dropped});
  }

 private:
  friend class Server;

  absl::Status ExposeMetrics() {
    RNSIGN_ASSIGN(metrics_endpoint_,
                  ServeMetrics(options_.metrics_listen, [this] { return Collect(); }));
    metrics_address_ = metrics_endpoint_->address();
    return absl::OkStatus();
  }

  absl::Status ExposeJwks() {
    RNSIGN_ASSIGN(jwks_endpoint_, ServeJwks(options_.jwks_listen, [this] { return gate_.keys(); }));
    jwks_address_ = jwks_endpoint_->address();
    return absl::OkStatus();
  }

  std::string OriginOf(const Peer& peer) const {
    const Caller caller = gate_.KeysFor(peer).caller();
    return caller.HasNoGrant() ? "" : caller.origin;
  }

  void KeepHouse() {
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
    for (const auto& each : services_) SetStatus(each->name(), serving);
  }

  void SetStatus(const std::string& service, bool serving) {
    for (Port* port : {main_.get(), probes_.get()}) {
      if (port != nullptr) port->SetHealth(service, serving);
    }
  }

  Signer& signer_;
  const GpuLossWatch gpus_{signer_};
  const ServerOptions options_;
  const std::shared_ptr<Metrics> metrics_;
  const std::unique_ptr<ServerTls> tls_;  // May be null.
  std::optional<Chore> tls_keeper_;
  const std::unique_ptr<AuditLog> audit_;  // May be null.
  Gate gate_;
  OpenCalls open_calls_;
  const std::shared_ptr<Connections> connections_ = std::make_shared<Connections>(
      "main", Port::kLimitsForCalls, std::bind_front(&Parts::OriginOf, this));
  const std::array<std::unique_ptr<KeyService>, 2> services_{
      MakeSignerService({gate_, open_calls_}, *connections_),
      MakeKmsService({gate_, open_calls_}, *connections_)};
  std::unique_ptr<Port> main_, probes_;
  std::unique_ptr<HttpEndpoint> metrics_endpoint_, jwks_endpoint_;
  std::string address_, health_address_, metrics_address_, jwks_address_;
  std::atomic<bool> is_serving_ = false;
  bool is_live_ = true;  // The keeper's.
  std::optional<Chore> keeper_;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Signer& signer, const ServerOptions& options,
                                                      const std::vector<Grant>& grants,
                                                      std::shared_ptr<Metrics> metrics) {
  RNSIGN_TRY(CheckSetup(options, grants));
  std::unique_ptr<ServerTls> tls;
  if (!options.tls.certificate.empty()) {
    RNSIGN_ASSIGN(tls, ServerTls::Load(options.tls));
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

const std::string& Server::address() const { return parts_->address_; }
const std::string& Server::health_address() const { return parts_->health_address_; }
const std::string& Server::metrics_address() const { return parts_->metrics_address_; }
const std::string& Server::jwks_address() const { return parts_->jwks_address_; }

void Server::Publish(const std::vector<Grant>& grants) {
  parts_->gate_.Publish(grants);
  parts_->connections_->ReviewOrigins();
}

void Server::Drain() { parts_->Drain(); }

}  // namespace rnsign::server
