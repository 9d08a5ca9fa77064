// A gRPC channel that spreads calls over a target's replicas.
#pragma once

#include <grpcpp/channel.h>

#include "client/addresses.h"
#include "client/client.h"
#include "proto/tls.h"

namespace rnsign {

// `tls` is null for plain text.
std::shared_ptr<grpc::Channel> OpenChannel(const Target& target, const ClientOptions& options,
                                           const Tls* tls);

}  // namespace rnsign
