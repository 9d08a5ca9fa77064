// The two gRPC services: rnsign's own, and Cloud KMS's.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/grpc/call.h"

namespace rnsign::server {

struct NamedService {
  const char* name;
  std::unique_ptr<grpc::Service> service;
};

std::array<NamedService, 2> MakeServices(const ServerState& state);

}  // namespace rnsign::server
