// rnsign's own gRPC service, and the form that every service has.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/grpc/call.h"

namespace rnsign::server {

using Bytes = grpc::ByteBuffer;
using Reactor = grpc::ServerUnaryReactor;

// A generated service whose methods take and give bytes.
template <class Service, template <class> class... Methods>
struct Raw : Service {};
template <class Service, template <class> class First, template <class> class... Rest>
struct Raw<Service, First, Rest...> : First<Raw<Service, Rest...>> {};

struct NamedService {
  const char* name;
  std::unique_ptr<grpc::Service> service;
};

NamedService MakeSignerService(const ServerState& state);

}  // namespace rnsign::server
