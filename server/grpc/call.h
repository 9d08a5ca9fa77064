// What unary calls and streams have in common. Each is a reactor of gRPC's callback API that
// deletes itself when gRPC is done with it, and every path through it ends in `Finish`.
#pragma once

#include <grpc/grpc_security_constants.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "server/grpc/open_calls.h"
#include "server/policy/gate.h"

namespace rnsign::server {

using Context = grpc::CallbackServerContext;

// What calls need of the server.
struct ServerState {
  Gate& gate;
  OpenCalls& open_calls;
};

inline Time DeadlineOf(const Context& context) {
  const auto left = context.deadline() - std::chrono::system_clock::now();
  return left > std::chrono::years(1) ? kNever : std::chrono::steady_clock::now() + left;
}

inline Peer PeerOf(const Context& context) {
  Peer peer{context.peer()};
  const auto proof = context.auth_context();
  if (!proof || !proof->IsPeerAuthenticated()) return peer;
  for (const auto& [kind, property] :
       {std::pair(Identity::Kind::kUri, GRPC_PEER_URI_PROPERTY_NAME),
        std::pair(Identity::Kind::kDns, GRPC_PEER_DNS_PROPERTY_NAME),
        std::pair(Identity::Kind::kCommonName, GRPC_X509_CN_PROPERTY_NAME)}) {
    for (const grpc::string_ref& text : proof->FindPropertyValues(property))
      peer.identities.push_back(Identity::Of(kind, {text.data(), text.size()}));
  }
  return peer;
}

// Also passes a retry hint on, in the trailer that gRPC's clients obey by themselves.
inline grpc::Status ToGrpc(const absl::Status& status, Context& context) {
  if (const auto hint = RetryHint(status))
    context.AddTrailingMetadata(std::string(kRetryHint), std::to_string(hint->count()));
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace rnsign::server
