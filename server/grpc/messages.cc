#include "server/grpc/messages.h"

namespace rnsign::server {
namespace {

template <class Message>
SigningRequest CommonFields(const Message& request, ItemKind kind) {
  const bool urgent = request.priority() == v1::PRIORITY_LATENCY;
  SigningRequest signing{.options = {.key = std::string(request.key()),
                                     .key_version = request.key_version(),
                                     .priority = urgent ? Priority::kLatency : Priority::kBulk},
                         .kind = kind};
  if (!v1::Priority_IsValid(request.priority())) signing.error = Invalid("the priority is unknown");
  return signing;
}

void SetAlgorithm(v1::Algorithm number, SigningRequest& signing) {
  if (const auto algorithm = AlgorithmFromNumber(number)) {
    signing.options.algorithm = *algorithm;
  } else {
    signing.error = Invalid(
        "the algorithm is unspecified or unknown; use ALGORITHM_RS256, RS384, RS512, PS256, PS384 "
        "or PS512");
  }
}

void SetItems(ItemList& list, std::string_view fields, SigningRequest& signing) {
  if (list.count == 0) signing.error = Invalid("the batch is empty; give ", fields);
  if (list.is_mixed) signing.error = Invalid("give ", fields, ", not both");
  if (list.count > list.items.size())
    signing.error =
        Invalid("the batch has ", list.count, " items; the limit is ", list.items.size());
  signing.items = std::move(list.items);
}

template <class Error>
void FillError(const absl::Status& status, Error& error) {
  error.set_code(status.raw_code());
  error.set_message(status.message());
}

template <class Reply>
grpc::ByteBuffer WithSignatures(Reply reply, const SignedBatch& batch) {
  static_assert(Reply::kSignaturesFieldNumber == 1);
  reply.set_key_version(batch.key_version);
  reply.set_key_fingerprint(batch.key_fingerprint);
  for (const auto& [index, status] : batch.errors) {
    v1::ItemError& error = *reply.add_errors();
    error.set_index(index);
    FillError(status, error);
  }
  return Serialize(reply, batch);
}

void FillDetails(const VersionInfo& version, v1::VersionDetails& details) {
  details.set_version(version.version);
  details.set_state(static_cast<v1::VersionState>(version.state));
  details.set_bits(version.bits);
  details.set_kid(version.kid);
  details.set_created(UnixTime(version.dates.created.value_or(Date())));
  details.set_active_from(UnixTime(version.dates.active_from.value_or(Date())));
  details.set_retired(UnixTime(version.dates.retired.value_or(Date())));
}

}  // namespace

SigningRequest ToSigningRequest(Request<v1::SignRequest>& request) {
  const v1::SignRequest& message = request.message;
  SigningRequest signing =
      CommonFields(message, message.has_digest() ? ItemKind::kDigest : ItemKind::kMessage);
  SetAlgorithm(message.algorithm(), signing);
  if (!message.has_digest() && !message.has_message())
    signing.error = Invalid("give a message or a digest");
  signing.items = {AsBytes(message.has_digest() ? message.digest() : message.message())};
  signing.is_single = true;
  return signing;
}

SigningRequest ToSigningRequest(Request<v1::SignBatchRequest>& request) {
  const bool digests = request.list.field == v1::SignBatchRequest::kDigestsFieldNumber;
  SigningRequest signing =
      CommonFields(request.message, digests ? ItemKind::kDigest : ItemKind::kMessage);
  SetAlgorithm(request.message.algorithm(), signing);
  SetItems(request.list, "messages or digests", signing);
  return signing;
}

SigningRequest ToSigningRequest(Request<v1::BlindSignRequest>& request) {
  SigningRequest signing = CommonFields(request.message, ItemKind::kBlinded);
  SetItems(request.list, "blinded_messages", signing);
  return signing;
}

grpc::ByteBuffer SingleReply(const SignedBatch& batch) {
  v1::SignResponse reply;
  reply.set_signature(AsText(batch.signature(0)));
  reply.set_key_version(batch.key_version);
  reply.set_key_fingerprint(batch.key_fingerprint);
  return Serialize(reply);
}

grpc::ByteBuffer BatchReply(uint64_t id, const SignedBatch& batch) {
  v1::SignBatchResponse reply;
  reply.set_id(id);
  return WithSignatures(std::move(reply), batch);
}

grpc::ByteBuffer StreamReply(uint64_t id, const absl::StatusOr<SignedBatch>& batch) {
  if (batch.ok()) return BatchReply(id, *batch);
  v1::SignBatchResponse reply;
  reply.set_id(id);
  FillError(batch.status(), *reply.mutable_failure());
  if (const auto hint = RetryHint(batch.status()))
    reply.mutable_failure()->set_retry_after_ms(hint->count());
  return Serialize(reply);
}

grpc::ByteBuffer BlindReply(const SignedBatch& batch) {
  return WithSignatures(v1::BlindSignResponse(), batch);
}

absl::StatusOr<v1::GetPublicKeyResponse> DescribePublicKey(const KeyView& keys,
                                                           const v1::GetPublicKeyRequest& request) {
  RNSIGN_ASSIGN(const KeyFamily* family, keys.Find(request.key()));
  RNSIGN_ASSIGN(const PublicKeyInfo key, family->Publish(request.key_version()));
  v1::GetPublicKeyResponse reply;
  reply.set_pem(key.pem);
  reply.set_key_version(key.key_version);
  reply.set_bits(key.bits);
  reply.set_jwk(key.jwk);
  reply.set_jwks(key.jwks);
  reply.set_key_fingerprint(key.key_fingerprint);
  reply.set_token_key(key.token_key);
  reply.set_certificate_pem(key.certificate_pem);
  reply.set_state(static_cast<v1::VersionState>(key.state));
  return reply;
}

absl::StatusOr<v1::ListKeysResponse> DescribeKeys(const KeyView& keys,
                                                  const v1::ListKeysRequest& request) {
  v1::ListKeysResponse reply;
  for (const KeyFamily* family : keys.List()) {
    const KeyInfo info = family->Describe();
    v1::Key& key = *reply.add_keys();
    key.set_name(info.name);
    key.mutable_versions()->Assign(info.versions.begin(), info.versions.end());
    key.set_active_version(info.active_version);
    key.set_bits(info.bits);
    key.set_purpose(info.purpose == Purpose::kBlind ? v1::PURPOSE_BLIND : v1::PURPOSE_SIGN);
    key.set_read_only(!keys.caller().MaySign(info.name));
    for (const Algorithm algorithm : info.algorithms)
      key.add_algorithms(static_cast<v1::Algorithm>(algorithm));
    if (!request.describe_versions()) continue;
    for (const VersionInfo& version : info.version_details)
      FillDetails(version, *key.add_version_details());
  }
  return reply;
}

}  // namespace rnsign::server
