// What unary calls and streams have in common. Each is a reactor of gRPC's callback API that
// deletes itself when gRPC is done with it, and every path through it ends in `Finish`.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "server/grpc/open_calls.h"
#include "server/policy/gate.h"
#include "server/transport/connections.h"

namespace rnsign::server {

using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// What calls need of the server.
struct ServerState {
  Gate& gate;
  OpenCalls& open_calls;
};

// A call of which only the headers have been read.
struct NewCall {
  ServerState state;
  const char* method;  // Its name in metrics and the audit log.
  Context& context;
  std::shared_ptr<Connection> connection;
};

inline Time DeadlineOf(const Context& context) {
  const auto left = context.deadline() - std::chrono::system_clock::now();
  return left > std::chrono::years(1) ? kNever : std::chrono::steady_clock::now() + left;
}

// Also passes a retry hint on, in the trailer that gRPC's clients obey by themselves.
inline grpc::Status ToGrpc(const absl::Status& status, Context& context) {
  if (const auto hint = RetryHint(status))
    context.AddTrailingMetadata(std::string(kRetryHint), std::to_string(hint->count()));
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace rnsign::server
