#include "server/grpc/service.h"

#include "server/grpc/messages.h"
#include "server/grpc/stream_call.h"
#include "server/grpc/unary_call.h"

namespace rnsign::server {

std::unique_ptr<KeyService> MakeSignerService(const ServerState& state,
                                              const Connections& connections) {
  auto service = std::make_unique<KeyService>("rnsign.v1.Signer", "", state, connections);
  service->Add("Sign", UnaryCall::Signing<v1::SignRequest>([](const KeyView&, auto& request) {
                 return ParsedCall{ToSigningRequest(request), SingleReply};
               }));
  service->Add("SignBatch",
               UnaryCall::Signing<v1::SignBatchRequest>([](const KeyView&, auto& request) {
                 return ParsedCall{ToSigningRequest(request),
                                   std::bind_front(BatchReply, request.message.id())};
               }));
  service->Add("SignStream", [](const NewCall& call) { return new StreamCall(call); });
  service->Add("BlindSign",
               UnaryCall::Signing<v1::BlindSignRequest>([](const KeyView&, auto& request) {
                 return ParsedCall{ToSigningRequest(request), BlindReply};
               }));
  service->Add("GetPublicKey", UnaryCall::LookUp(DescribePublicKey));
  service->Add("ListKeys", UnaryCall::LookUp(DescribeKeys, Ungranted::kEmptyList));
  return service;
}

}  // namespace rnsign::server
