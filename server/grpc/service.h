// rnsign's own gRPC service.
#pragma once

#include <memory>

#include "server/grpc/raw_service.h"

namespace rnsign::server {

std::unique_ptr<KeyService> MakeSignerService(const ServerState& state,
                                              const Connections& connections);

}  // namespace rnsign::server
