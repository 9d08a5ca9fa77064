#include "server/services.h"

#include "google/cloud/kms/v1/service.grpc.pb.h"
#include "rnsign/v1/signer.grpc.pb.h"
#include "server/grpc/messages.h"
#include "server/grpc/stream_call.h"
#include "server/kms/messages.h"

namespace rnsign::server {
namespace {

using Bytes = grpc::ByteBuffer;
using Reactor = grpc::ServerUnaryReactor;
using Own = v1::Signer;
using Kms = kms::KeyManagementService;

// A generated service whose methods take and give bytes.
template <class Service, template <class> class... Methods>
struct Raw : Service {};
template <class Service, template <class> class First, template <class> class... Rest>
struct Raw<Service, First, Rest...> : First<Raw<Service, Rest...>> {};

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

class KmsService final
    : public Raw<Kms::Service, Kms::WithRawCallbackMethod_AsymmetricSign,
                 Kms::WithRawCallbackMethod_GetPublicKey, Kms::WithRawCallbackMethod_GetCryptoKey,
                 Kms::WithRawCallbackMethod_GetCryptoKeyVersion,
                 Kms::WithRawCallbackMethod_ListCryptoKeys,
                 Kms::WithRawCallbackMethod_ListCryptoKeyVersions> {
 public:
  explicit KmsService(const ServerState& state) : state_(state) {}

  Reactor* AsymmetricSign(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::Sign<kms::AsymmetricSignRequest>(state_, {context, request, reply},
                                                       "kms.AsymmetricSign", KmsSign);
  }

  Reactor* GetPublicKey(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::LookUp(state_, {context, request, reply}, "kms.GetPublicKey", KmsPublicKey);
  }

  Reactor* GetCryptoKey(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::LookUp(state_, {context, request, reply}, "kms.GetCryptoKey", KmsKey);
  }

  Reactor* GetCryptoKeyVersion(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::LookUp(state_, {context, request, reply}, "kms.GetCryptoKeyVersion",
                             KmsVersion);
  }

  Reactor* ListCryptoKeys(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::LookUp(state_, {context, request, reply}, "kms.ListCryptoKeys", KmsListKeys);
  }

  Reactor* ListCryptoKeyVersions(Context* context, const Bytes* request, Bytes* reply) override {
    return UnaryCall::LookUp(state_, {context, request, reply}, "kms.ListCryptoKeyVersions",
                             KmsListVersions);
  }

 private:
  ServerState state_;
};

}  // namespace

std::array<NamedService, 2> MakeServices(const ServerState& state) {
  return {{{Own::service_full_name(), std::make_unique<SignerService>(state)},
           {Kms::service_full_name(), std::make_unique<KmsService>(state)}}};
}

}  // namespace rnsign::server
