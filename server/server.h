// Serves a `Signer` over gRPC, with health, reflection, metrics and JWK Sets.
#pragma once

#include <memory>
#include <string>

#include "proto/tls_files.h"
#include "server/policy/access.h"
#include "signer/signer.h"

namespace rnsign::server {

class Metrics;

// What may follow once a GPU is of no use until the process restarts.
inline constexpr const char* kContinue = "continue";
inline constexpr const char* kFailLiveness = "fail-liveness";
inline constexpr const char* kExit = "exit";

struct ServerOptions {
  std::string listen = "127.0.0.1:50051";
  std::string health_listen;   // Health without TLS, for probes that have no certificate.
  std::string metrics_listen;  // HTTP.
  TlsFiles tls;
  bool insecure = false;  // Allows other machines to connect without certificates and grants.
  std::string audit_log;
  size_t grace_seconds = 30;
  size_t max_age_seconds = 300;  // Of connections and streams; 0 means no limit.
  std::string on_gpu_loss = kContinue;
  std::string jwks_listen;  // HTTP.

  bool operator==(const ServerOptions&) const = default;
};

// All that `Server::Start` would refuse, short of opening ports and the audit log.
absl::Status CheckSetup(const ServerOptions& options, const std::vector<Grant>& grants);

class Server {
 public:
  // The signer must outlive the server. `metrics`, unless it is null, is the signer's observer.
  static absl::StatusOr<std::unique_ptr<Server>> Start(Signer& signer, const ServerOptions& options,
                                                       const std::vector<Grant>& grants = {},
                                                       std::shared_ptr<Metrics> metrics = nullptr);
  // Drains, and then gives UNAVAILABLE to the calls that are still open.
  ~Server();

  // Turns health to NOT_SERVING, refuses new calls, and waits for the others for the grace period.
  void Drain();

  // These have the real port, if 0 was asked for.
  const std::string& address() const;
  const std::string& health_address() const;
  const std::string& metrics_address() const;
  const std::string& jwks_address() const;

  // Callers see a change of the signer's keys only after this, and so together with the grants.
  void Publish(const std::vector<Grant>& grants);

 private:
  class Parts;

  explicit Server(std::shared_ptr<Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<Parts> parts_;
};

}  // namespace rnsign::server
