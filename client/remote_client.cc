// The client that calls rnsignd.
#include <absl/strings/match.h>
#include <grpcpp/client_context.h>

#include <algorithm>
#include <atomic>

#include "client/channel.h"
#include "client/environment.h"
#include "client/merger.h"
#include "client/retry.h"
#include "client/same_key.h"
#include "client/survey.h"
#include "core/hash.h"
#include "core/key_size.h"
#include "core/mutex.h"
#include "core/status.h"
#include "core/text.h"
#include "rnsign/v1/signer.grpc.pb.h"

namespace rnsign {
namespace {

template <class Reply>
absl::StatusOr<SignedBatch> ReadBatch(const Reply& reply, const SignOptions& options,
                                      size_t count) {
  absl::Status malformed = absl::InternalError("the server's reply does not match the request");
  if (std::cmp_not_equal(reply.signatures_size(), count)) return malformed;
  SignedBatch batch{.key_version = reply.key_version(),
                    .signature_bytes = 1,
                    .key_fingerprint = std::string(reply.key_fingerprint())};
  RNSIGN_TRY(CheckSameKey(options, batch));
  for (const auto& signature : reply.signatures()) {
    batch.signature_bytes = std::max(batch.signature_bytes, signature.size());
  }
  if (batch.signature_bytes > kMaxModulusBits / 8) return malformed;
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

VersionState ReadState(v1::VersionState state) {
  return v1::VersionState_IsValid(state) ? static_cast<VersionState>(state)
                                         : VersionState::kUnknown;
}

VersionInfo ReadDetails(const v1::VersionDetails& details) {
  const auto date = [](int64_t seconds) {
    return seconds == 0 ? std::nullopt : std::optional(FromUnixTime(seconds));
  };
  return {.version = details.version(),
          .state = ReadState(details.state()),
          .bits = details.bits(),
          .kid = std::string(details.kid()),
          .dates = {date(details.created()), date(details.active_from()), date(details.retired())}};
}

absl::Status FromGrpc(const grpc::Status& ending, const grpc::ClientContext& context,
                      std::string_view address) {
  absl::Status status =
      Annotate({static_cast<absl::StatusCode>(ending.error_code()), ending.error_message()},
               absl::StrCat("server ", Quote(address)));
  if (status.ok()) return status;
  for (const auto& [name, value] : context.GetServerTrailingMetadata()) {
    if (std::string_view(name.data(), name.size()) == kRetryHint)
      status.SetPayload(kRetryHint, absl::Cord(std::string_view(value.data(), value.size())));
  }
  return status;
}

// A server that stops, or a proxy that loses it, may reset a call and give no status of its own.
bool WasCutOff(const absl::Status& status) {
  return absl::IsCancelled(status) ||
         (absl::IsInternal(status) && absl::StrContains(status.message(), "RST_STREAM"));
}

template <class Request>
Request RequestFor(const SignOptions& options) {
  Request request;
  request.set_key(options.key);
  request.set_key_version(options.key_version);
  request.set_priority(options.priority == Priority::kLatency ? v1::PRIORITY_LATENCY
                                                              : v1::PRIORITY_BULK);
  return request;
}

class RemoteClient final : public Client {
 public:
  RemoteClient(std::string address, Target target, const ClientOptions& options,
               std::unique_ptr<Tls> tls)
      : Client(options),
        address_(std::move(address)),
        target_(std::move(target)),
        tls_(std::move(tls)),
        stub_(v1::Signer::NewStub(OpenChannel(target_, options, tls_.get()))) {}

  absl::StatusOr<SignedBatch> BlindSign(const SignOptions& options,
                                        std::span<const std::string> blinded_messages) override {
    RNSIGN_TRY(CheckName(options.key));
    auto request = RequestFor<v1::BlindSignRequest>(options);
    request.mutable_blinded_messages()->Assign(blinded_messages.begin(), blinded_messages.end());
    RNSIGN_ASSIGN(const auto reply, Ask(&Stub::BlindSign, request));
    return ReadBatch(reply, options, blinded_messages.size());
  }

  absl::StatusOr<PublicKeyInfo> GetPublicKey(const std::string& key, uint32_t version) override {
    RNSIGN_TRY(CheckName(key));
    v1::GetPublicKeyRequest request;
    request.set_key(key);
    request.set_key_version(version);
    RNSIGN_ASSIGN(const auto reply, Ask(&Stub::GetPublicKey, request));
    return PublicKeyInfo{.pem = std::string(reply.pem()),
                         .key_version = reply.key_version(),
                         .bits = reply.bits(),
                         .jwk = std::string(reply.jwk()),
                         .jwks = std::string(reply.jwks()),
                         .key_fingerprint = std::string(reply.key_fingerprint()),
                         .token_key = std::string(reply.token_key()),
                         .certificate_pem = std::string(reply.certificate_pem()),
                         .state = ReadState(reply.state())};
  }

  absl::StatusOr<std::vector<KeyInfo>> ListKeys() override {
    v1::ListKeysRequest request;
    request.set_describe_versions(true);
    RNSIGN_ASSIGN(const auto reply, Ask(&Stub::ListKeys, request));
    std::vector<KeyInfo> keys;
    for (const v1::Key& key : reply.keys()) {
      KeyInfo& info = keys.emplace_back(
          KeyInfo{.name = std::string(key.name()),
                  .versions = {key.versions().begin(), key.versions().end()},
                  .active_version = key.active_version(),
                  .bits = key.bits(),
                  .purpose = key.purpose() == v1::PURPOSE_BLIND ? Purpose::kBlind : Purpose::kSign,
                  .is_read_only = key.read_only()});
      for (const int number : key.algorithms()) {
        if (const auto algorithm = AlgorithmFromNumber(number))
          info.algorithms.push_back(*algorithm);
      }
      std::ranges::transform(key.version_details(), std::back_inserter(info.version_details),
                             ReadDetails);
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
      std::atomic<bool> is_given_up = false;
    };
    const auto call = std::make_shared<Call>();
    Prepare(call->context);
    v1::SignBatchRequest& request = call->request = RequestFor<v1::SignBatchRequest>(options);
    request.set_algorithm(static_cast<v1::Algorithm>(options.algorithm));
    const size_t bytes = DigestBytes(options.algorithm);
    RNSIGN_CHECK(digests.size() % bytes == 0);
    for (size_t at = 0; at < digests.size(); at += bytes)
      request.add_digests(AsText(digests.subspan(at, bytes)));

    batches_sent_.fetch_add(1, std::memory_order_relaxed);
    stub_->async()->SignBatch(
        &call->context, &request, &call->reply,
        [call, options, address = address_, was_answered = was_answered_,
         done = std::move(done)](const grpc::Status& ending) {
          absl::Status status = FromGrpc(ending, call->context, address);
          if (status.ok()) *was_answered = true;
          if (WasCutOff(status) && !call->is_given_up)
            status = absl::UnavailableError(status.message());
          done(status.ok() ? ReadBatch(call->reply, options, call->request.digests_size())
                           : status);
        });
    return [weak = std::weak_ptr(call)] {
      const auto alive = weak.lock();
      if (alive && !alive->is_given_up.exchange(true)) alive->context.TryCancel();
    };
  }

  uint64_t BatchesSent() const override { return batches_sent_; }

 private:
  using Stub = v1::Signer::Stub;

  absl::StatusOr<std::string> SignDigest(const SignOptions& what, ByteView digest) override {
    return options().merge_calls ? merger_.Sign(what, digest) : SignAlone(*this, what, digest);
  }

  static absl::Status CheckName(std::string_view key) {
    if (IsPrintable(key)) return absl::OkStatus();
    return Invalid("the key name ", Quote(key), " is not printable UTF-8");
  }

  void Prepare(grpc::ClientContext& context) const {
    if (tls_) tls_->Refresh();
    context.set_deadline(std::chrono::system_clock::now() + options().timeout);
  }

  template <class Request, class Reply>
  absl::StatusOr<Reply> Ask(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                         Reply*),
                            const Request& request) {
    for (Retry retry(*this, CallKind::kQuery);;) {
      grpc::ClientContext context;
      Prepare(context);
      Reply reply;
      const grpc::Status ending = std::invoke(method, *stub_, &context, request, &reply);
      if (ending.ok()) {
        *was_answered_ = true;
        return reply;
      }
      const absl::Status status = FromGrpc(ending, context, address_);
      RNSIGN_TRY(
          retry.WaitAfter(WasCutOff(status) ? absl::UnavailableError(status.message()) : status));
    }
  }

  // Enough to look a name up again, or for a server to restart.
  std::chrono::milliseconds TimeToRecover() const override {
    return std::chrono::seconds(*was_answered_ || target_.fixed.empty() ? 2 : 0);
  }

  // Calls that fail together share one survey.
  Diagnosis Diagnose(const absl::Status& failure) override {
    const MutexLock lock(mutex_);
    if (std::chrono::steady_clock::now() >= survey_expiry_) {
      survey_ = SurveyServers(target_, options().tls, failure.message());
      survey_expiry_ = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    }
    std::string message = absl::StrCat("server ", Quote(address_), ": ", survey_.cause);
    if (!survey_.every_handshake_fails)
      message = absl::StrCat(failure.message(), "; ", survey_.cause);
    return {.failure = survey_.cause.empty() ? failure : absl::UnavailableError(message),
            .every_handshake_fails = survey_.every_handshake_fails,
            .is_wrong_address = !survey_.is_any_listening && !*was_answered_};
  }

  const std::string address_;
  const Target target_;
  const std::unique_ptr<Tls> tls_;  // May be null.
  const std::unique_ptr<Stub> stub_;
  // Calls in flight share it, since they may outlive the client.
  const std::shared_ptr<std::atomic<bool>> was_answered_ = std::make_shared<std::atomic<bool>>();
  std::atomic<uint64_t> batches_sent_ = 0;
  Merger merger_{*this};

  Mutex mutex_;
  Survey survey_ RNSIGN_GUARDED_BY(mutex_);
  std::chrono::steady_clock::time_point survey_expiry_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const std::string& address,
                                                        const ClientOptions& options) {
  const std::string server = address.empty() ? Variable(kServerVariable) : address;
  if (server.empty())
    return Invalid("no server is named; give an address, or set ", kServerVariable);
  ClientOptions setup = options;
  if (setup.tls_from_environment && !setup.tls) RNSIGN_TRY(AddTlsFromEnvironment(setup));
  std::unique_ptr<Tls> tls;
  if (setup.tls) {
    RNSIGN_ASSIGN(tls, Tls::Load(*setup.tls));
  }
  absl::StatusOr<Target> target = Target::Parse(server, setup.tls_server_name);
  if (!target.ok())
    return address.empty() ? Annotate(target.status(), kServerVariable) : target.status();
  return std::make_unique<RemoteClient>(server, *std::move(target), setup, std::move(tls));
}

}  // namespace rnsign
