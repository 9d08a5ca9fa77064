#include "server/grpc/service.h"

#include "rnsign/v1/signer.grpc.pb.h"
#include "server/grpc/messages.h"
#include "server/grpc/stream_call.h"
#include "server/grpc/unary_call.h"

namespace rnsign::server {
namespace {

using Own = v1::Signer;

class SignerService final
    : public Raw<Own::Service, Own::WithRawCallbackMethod_Sign,
                 Own::WithRawCallbackMethod_SignBatch, Own::WithRawCallbackMethod_SignStream,
                 Own::WithRawCallbackMethod_BlindSign, Own::WithRawCallbackMethod_GetPublicKey,
                 Own::WithRawCallbackMethod_ListKeys> {
 public:
  explicit SignerService(const ServerState& state) : state_(state) {}

  Reactor* Sign(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::Sign<v1::SignRequest>(
        state_, {context, request, reply}, "Sign", [](const KeyView&, auto& parsed) {
          return ParsedCall{ToSigningRequest(parsed), SingleReply};
        });
  }

  Reactor* SignBatch(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::Sign<v1::SignBatchRequest>(
        state_, {context, request, reply}, "SignBatch", [](const KeyView&, auto& parsed) {
          return ParsedCall{ToSigningRequest(parsed),
                            std::bind_front(BatchReply, parsed.message.id())};
        });
  }

  grpc::ServerBidiReactor<Bytes, Bytes>* SignStream(Context* context) override {
    return new StreamCall(state_, *context);
  }

  Reactor* BlindSign(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::Sign<v1::BlindSignRequest>(
        state_, {context, request, reply}, "BlindSign", [](const KeyView&, auto& parsed) {
          return ParsedCall{ToSigningRequest(parsed), BlindReply};
        });
  }

  Reactor* GetPublicKey(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::LookUp(state_, {context, request, reply}, "GetPublicKey", DescribePublicKey);
  }

  Reactor* ListKeys(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::LookUp(state_, {context, request, reply}, "ListKeys", DescribeKeys);
  }

 private:
  ServerState state_;
};

}  // namespace

NamedService MakeSignerService(const ServerState& state) {
  return {Own::service_full_name(), std::make_unique<SignerService>(state)};
}

}  // namespace rnsign::server
