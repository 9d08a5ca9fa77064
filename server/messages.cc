#include "server/messages.h"

namespace rnsign::server {
namespace {

template <class Request>
absl::StatusOr<SignOptions> ReadOptions(const Request& request) {
  const auto algorithm = AlgorithmFromNumber(request.algorithm());
  if (!algorithm) {
    return Invalid(
        "the algorithm is unspecified or unknown; use ALGORITHM_RS256, RS384, RS512, "
        "PS256, PS384 or PS512");
  }
  if (!v1::Priority_IsValid(request.priority())) return Invalid("the priority is unknown");
  const bool urgent = request.priority() == v1::PRIORITY_LATENCY;
  return SignOptions{.key = std::string(request.key()),
                     .key_version = request.key_version(),
                     .algorithm = *algorithm,
                     .priority = urgent ? Priority::kLatency : Priority::kBulk};
}

Signer::Ticket SubmitOrRefuse(Signer& signer, const absl::StatusOr<SignOptions>& options,
                              const Items& items, Time deadline, Signer::Callback done) {
  if (options.ok()) return signer.Submit(*options, items, deadline, std::move(done));
  done(options.status());
  return {};
}

template <class Error>
void FillError(const absl::Status& status, Error& error) {
  error.set_code(status.raw_code());
  error.set_message(status.message());
}

void FillSignatures(const SignedBatch& batch, v1::SignBatchResponse& reply) {
  reply.set_key_version(batch.key_version);
  reply.mutable_signatures()->Reserve(static_cast<int>(batch.size()));
  for (size_t i = 0; i < batch.size(); ++i) reply.add_signatures(AsText(batch.signature(i)));
  for (const auto& [index, status] : batch.errors) {
    reply.mutable_signatures(static_cast<int>(index))->clear();
    v1::ItemError& error = *reply.add_errors();
    error.set_index(index);
    FillError(status, error);
  }
}

}  // namespace

Signer::Ticket Submit(Signer& signer, const v1::SignRequest& request, Time deadline,
                      Signer::Callback done) {
  const bool has_input = request.input_case() != v1::SignRequest::INPUT_NOT_SET;
  const auto item = [&](size_t) {
    return AsBytes(request.has_digest() ? request.digest() : request.message());
  };
  return SubmitOrRefuse(signer,
                        has_input ? ReadOptions(request) : Invalid("give a message or a digest"),
                        {request.has_digest() ? ItemKind::kDigest : ItemKind::kMessage, 1, item},
                        deadline, std::move(done));
}

Signer::Ticket Submit(Signer& signer, const v1::SignBatchRequest& request, Time deadline,
                      Signer::Callback done) {
  const bool digests = !request.digests().empty();
  const auto& list = digests ? request.digests() : request.messages();
  const auto item = [&](size_t i) { return AsBytes(list[static_cast<int>(i)]); };
  auto options = ReadOptions(request);
  if (list.empty()) options = Invalid("the batch is empty; give messages or digests");
  if (digests && !request.messages().empty())
    options = Invalid("give messages or digests, not both");
  return SubmitOrRefuse(
      signer, options,
      {digests ? ItemKind::kDigest : ItemKind::kMessage, static_cast<size_t>(list.size()), item},
      deadline, std::move(done));
}

absl::Status FillReply(const v1::SignRequest& /*request*/, const absl::StatusOr<SignedBatch>& batch,
                       v1::SignResponse& reply) {
  RNSIGN_TRY(batch.status());
  if (!batch->errors.empty()) return batch->errors.front().status;
  reply.set_signature(AsText(batch->signature(0)));
  reply.set_key_version(batch->key_version);
  return absl::OkStatus();
}

absl::Status FillReply(const v1::SignBatchRequest& request,
                       const absl::StatusOr<SignedBatch>& batch, v1::SignBatchResponse& reply) {
  RNSIGN_TRY(batch.status());
  reply.set_id(request.id());
  FillSignatures(*batch, reply);
  return absl::OkStatus();
}

v1::SignBatchResponse StreamReply(uint64_t id, const absl::StatusOr<SignedBatch>& batch) {
  v1::SignBatchResponse reply;
  reply.set_id(id);
  if (batch.ok()) {
    FillSignatures(*batch, reply);
  } else {
    FillError(batch.status(), *reply.mutable_failure());
  }
  return reply;
}

absl::Status DescribePublicKey(const Signer& signer, const v1::GetPublicKeyRequest& request,
                               v1::GetPublicKeyResponse& reply) {
  RNSIGN_ASSIGN(const PublicKeyInfo key, signer.GetPublicKey(request.key(), request.key_version()));
  reply.set_pem(key.pem);
  reply.set_key_version(key.key_version);
  reply.set_bits(key.bits);
  return absl::OkStatus();
}

void DescribeKeys(const Signer& signer, v1::ListKeysResponse& reply) {
  for (const KeyInfo& info : signer.ListKeys()) {
    v1::Key& key = *reply.add_keys();
    key.set_name(info.name);
    key.mutable_versions()->Assign(info.versions.begin(), info.versions.end());
    key.set_active_version(info.active_version);
    key.set_bits(info.bits);
    for (const Algorithm algorithm : info.algorithms)
      key.add_algorithms(static_cast<v1::Algorithm>(algorithm));
  }
}

}  // namespace rnsign::server
