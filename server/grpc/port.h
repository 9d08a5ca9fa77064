// A gRPC server at one address, with health and reflection.
#pragma once

#include <grpcpp/server.h>

#include <span>

#include "server/grpc/health.h"
#include "server/transport/listener.h"

namespace rnsign::server {

class Port {
 public:
  // With the queue and the audit log's backlog, these stay within the memory that the manual
  // states.
  static constexpr ResourceLimits kLimitsForCalls = {8192, size_t{384} << 20, size_t{128} << 20};
  static constexpr ResourceLimits kLimitsForProbes = {64, size_t{8} << 20, 0};

  // The services and the TLS, which may be null, outlive the port. A `max_age` of 0 is no limit.
  static absl::StatusOr<std::unique_ptr<Port>> ForCalls(
      const std::string& address, const ServerTls* tls, std::chrono::seconds max_age,
      std::shared_ptr<Connections> connections,
      std::span<const std::unique_ptr<KeyService>> services);
  // Anyone may connect to it, so it gives little.
  static absl::StatusOr<std::unique_ptr<Port>> ForProbes(const std::string& address);
  // Open calls get UNAVAILABLE.
  ~Port();

  // With the real port, if 0 was asked for.
  const std::string& address() const { return listener_->address(); }
  void SetHealth(const std::string& service, bool serving) { health_.Set(service, serving); }

 private:
  static absl::StatusOr<std::unique_ptr<Port>> Start(grpc::ServerBuilder& builder,
                                                     ListenerOptions options,
                                                     std::shared_ptr<Connections> connections);

  HealthService health_;
  std::unique_ptr<grpc::experimental::PassiveListener> inlet_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace rnsign::server
