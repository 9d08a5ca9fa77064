// From a user's list of addresses to a gRPC channel that spreads calls over them.
#pragma once

#include <grpcpp/channel.h>

#include "client/client.h"
#include "proto/tls.h"

namespace rnsign {

// `tls` is null for plain text.
absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const std::string& address,
                                                           const ClientOptions& options,
                                                           const Tls* tls);

}  // namespace rnsign
