#include "server/kms/service.h"

#include "google/cloud/kms/v1/service.grpc.pb.h"
#include "server/kms/messages.h"

namespace rnsign::server {
namespace {

using Kms = kms::KeyManagementService;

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

NamedService MakeKmsService(const ServerState& state) {
  return {Kms::service_full_name(), std::make_unique<KmsService>(state)};
}

}  // namespace rnsign::server
