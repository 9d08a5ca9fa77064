// Bytes that count against a connection for exactly as long as gRPC keeps any of them.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include "core/bytes.h"
#include "server/transport/connections.h"

namespace rnsign::server {

// A copy of bytes that have arrived. `overhead` is what gRPC will spend on keeping them.
grpc_slice ChargeReceived(std::shared_ptr<Connection> connection, ByteView bytes, size_t overhead);
// Needs: a reply of one slice.
grpc::ByteBuffer ChargeReply(std::shared_ptr<Connection> connection, const grpc::ByteBuffer& reply);

}  // namespace rnsign::server
