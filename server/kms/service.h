// The signing methods of Google Cloud KMS.
#pragma once

#include "server/grpc/service.h"

namespace rnsign::server {

NamedService MakeKmsService(const ServerState& state);

}  // namespace rnsign::server
