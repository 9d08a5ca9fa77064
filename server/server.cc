#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "core/text.h"
#include "grpc/health/v1/health.pb.h"
#include "rnsign/v1/signer.grpc.pb.h"
#include "server/listen_address.h"
#include "server/reactors.h"

namespace rnsign::server {

constexpr int kMaxRequestBytes = 4 << 20;

class SignerService final : public v1::Signer::CallbackService {
 public:
  using Context = grpc::CallbackServerContext;

  explicit SignerService(rnsign::Signer& signer) : signer_(signer) {}

  grpc::ServerUnaryReactor* Sign(Context* context, const v1::SignRequest* request,
                                 v1::SignResponse* reply) override {
    return new UnaryCall(signer_, DeadlineOf(*context), *request, *reply);
  }

  grpc::ServerUnaryReactor* SignBatch(Context* context, const v1::SignBatchRequest* request,
                                      v1::SignBatchResponse* reply) override {
    return new UnaryCall(signer_, DeadlineOf(*context), *request, *reply);
  }

  grpc::ServerBidiReactor<v1::SignBatchRequest, v1::SignBatchResponse>* SignStream(
      Context* context) override {
    return new StreamCall(signer_, DeadlineOf(*context));
  }

  grpc::ServerUnaryReactor* GetPublicKey(Context* context, const v1::GetPublicKeyRequest* request,
                                         v1::GetPublicKeyResponse* reply) override {
    return AnswerNow(*context, DescribePublicKey(signer_, *request, *reply));
  }

  grpc::ServerUnaryReactor* ListKeys(Context* context, const v1::ListKeysRequest* /*request*/,
                                     v1::ListKeysResponse* reply) override {
    DescribeKeys(signer_, *reply);
    return AnswerNow(*context, absl::OkStatus());
  }

 private:
  static grpc::ServerUnaryReactor* AnswerNow(Context& context, const absl::Status& status) {
    grpc::ServerUnaryReactor* reactor = context.DefaultReactor();
    reactor->Finish(ToGrpc(status));
    return reactor;
  }

  rnsign::Signer& signer_;
};

namespace {

void EnableHealthAndReflection() {
  grpc::EnableDefaultHealthCheckService(true);
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
}

}  // namespace

struct Server::Parts {
  explicit Parts(Signer& signer) : service(signer) {}

  SignerService service;
  std::unique_ptr<grpc::Server> server;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Signer& signer, const std::string& address) {
  RNSIGN_TRY(CheckListenAddress(address));
  EnableHealthAndReflection();
  auto parts = std::make_unique<Parts>(signer);
  int port = 0;
  grpc::ServerBuilder builder;
  // Otherwise a second server would share the port, silently.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&parts->service);
  parts->server = builder.BuildAndStart();
  if (!parts->server) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", Quote(address), ": it is in use, or not permitted"));
  }
  parts->server->GetHealthCheckService()->SetServingStatus(v1::Signer::service_full_name(), true);
  return std::unique_ptr<Server>(new Server(std::move(parts), WithPort(address, port)));
}

Server::Server(std::unique_ptr<Parts> parts, std::string address)
    : parts_(std::move(parts)), address_(std::move(address)) {}

Server::~Server() { Shutdown({}); }

void Server::Shutdown(std::chrono::milliseconds grace) {
  parts_->server->GetHealthCheckService()->Shutdown();
  parts_->server->Shutdown(std::chrono::system_clock::now() + grace);
}

}  // namespace rnsign::server
