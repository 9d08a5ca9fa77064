// The signing methods of Google Cloud KMS.
#pragma once

#include "server/grpc/raw_service.h"

namespace rnsign::server {

std::unique_ptr<KeyService> MakeKmsService(const ServerState& state,
                                           const Connections& connections);

}  // namespace rnsign::server
