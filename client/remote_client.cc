// The client that calls rnsignd.
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>

#include "client/client.h"
#include "core/hash.h"
#include "core/status.h"
#include "core/text.h"
#include "rnsign/v1/signer.grpc.pb.h"

namespace rnsign {
namespace {

absl::StatusOr<SignedBatch> ReadBatch(const v1::SignBatchResponse& reply, size_t count) {
  absl::Status malformed = absl::InternalError("the server's reply does not match the request");
  if (std::cmp_not_equal(reply.signatures_size(), count)) return malformed;
  SignedBatch batch{.key_version = reply.key_version(), .signature_bytes = 1};
  for (const auto& signature : reply.signatures()) {
    batch.signature_bytes = std::max(batch.signature_bytes, signature.size());
  }
  batch.signatures.resize(count * batch.signature_bytes);
  auto error = reply.errors().begin();
  for (size_t i = 0; i < count; ++i) {
    const auto& signature = reply.signatures(static_cast<int>(i));
    if (error != reply.errors().end() && error->index() == i && error->code() != 0) {
      batch.errors.push_back({i, {static_cast<absl::StatusCode>(error->code()), error->message()}});
      ++error;
    } else if (signature.size() == batch.signature_bytes) {
      std::ranges::copy(AsBytes(signature), &batch.signatures[i * batch.signature_bytes]);
    } else {
      return malformed;
    }
  }
  return batch;
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // The server is on this machine, whatever http_proxy says.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

absl::Status FromGrpc(const grpc::Status& status, std::string_view address) {
  return Annotate({static_cast<absl::StatusCode>(status.error_code()), status.error_message()},
                  absl::StrCat("server ", Quote(address)));
}

class RemoteClient final : public Client {
 public:
  RemoteClient(const std::string& address, const ClientOptions& options)
      : Client(options), address_(address), stub_(v1::Signer::NewStub(OpenChannel(address))) {}

  absl::StatusOr<PublicKeyInfo> GetPublicKey(const std::string& key, uint32_t version) override {
    RNSIGN_TRY(CheckName(key));
    grpc::ClientContext context;
    SetDeadline(context);
    v1::GetPublicKeyRequest request;
    request.set_key(key);
    request.set_key_version(version);
    v1::GetPublicKeyResponse reply;
    RNSIGN_TRY(FromGrpc(stub_->GetPublicKey(&context, request, &reply), address_));
    return PublicKeyInfo{std::string(reply.pem()), reply.key_version(), reply.bits()};
  }

  absl::StatusOr<std::vector<KeyInfo>> ListKeys() override {
    grpc::ClientContext context;
    SetDeadline(context);
    v1::ListKeysResponse reply;
    RNSIGN_TRY(FromGrpc(stub_->ListKeys(&context, {}, &reply), address_));
    std::vector<KeyInfo> keys;
    for (const v1::Key& key : reply.keys()) {
      KeyInfo& info =
          keys.emplace_back(KeyInfo{.name = std::string(key.name()),
                                    .versions = {key.versions().begin(), key.versions().end()},
                                    .active_version = key.active_version(),
                                    .bits = key.bits()});
      for (const int number : key.algorithms()) {
        if (const auto algorithm = AlgorithmFromNumber(number))
          info.algorithms.push_back(*algorithm);
      }
    }
    return keys;
  }

  Canceller SubmitDigests(const SignOptions& options, ByteView digests, Callback done) override {
    if (const absl::Status status = CheckName(options.key); !status.ok()) {
      done(status);
      return [] {};
    }
    struct Call {
      grpc::ClientContext context;
      v1::SignBatchRequest request;
      v1::SignBatchResponse reply;
    };
    const auto call = std::make_shared<Call>();
    SetDeadline(call->context);
    v1::SignBatchRequest& request = call->request;
    request.set_key(options.key);
    request.set_key_version(options.key_version);
    request.set_algorithm(static_cast<v1::Algorithm>(options.algorithm));
    request.set_priority(options.priority == Priority::kLatency ? v1::PRIORITY_LATENCY
                                                                : v1::PRIORITY_BULK);
    const size_t bytes = DigestBytes(options.algorithm);
    RNSIGN_CHECK(digests.size() % bytes == 0);
    for (size_t at = 0; at < digests.size(); at += bytes)
      request.add_digests(AsText(digests.subspan(at, bytes)));

    stub_->async()->SignBatch(
        &call->context, &request, &call->reply,
        [call, address = address_, done = std::move(done)](const grpc::Status& status) {
          done(status.ok() ? ReadBatch(call->reply, call->request.digests_size())
                           : FromGrpc(status, address));
        });
    return [weak = std::weak_ptr(call)] {
      if (const auto alive = weak.lock()) alive->context.TryCancel();
    };
  }

 private:
  static absl::Status CheckName(std::string_view key) {
    if (IsPrintable(key)) return absl::OkStatus();
    return Invalid("the key name ", Quote(key), " is not printable UTF-8");
  }

  void SetDeadline(grpc::ClientContext& context) const {
    context.set_deadline(std::chrono::system_clock::now() + options().timeout);
  }

  std::string address_;
  std::unique_ptr<v1::Signer::Stub> stub_;
};

}  // namespace

std::unique_ptr<Client> Client::Connect(const std::string& address, const ClientOptions& options) {
  return std::make_unique<RemoteClient>(address, options);
}

}  // namespace rnsign
