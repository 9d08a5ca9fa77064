#include "server/kms/service.h"

#include <absl/crc/crc32c.h>
#include <absl/strings/str_format.h>

#include <algorithm>

#include "google/cloud/kms/v1/service.pb.h"
#include "server/grpc/unary_call.h"
#include "server/kms/names.h"

namespace rnsign::server {
namespace {

namespace kms = google::cloud::kms::v1;

using Version = kms::CryptoKeyVersion;
using Level = KmsName::Level;

int64_t Crc32c(std::string_view bytes) { return static_cast<uint32_t>(absl::ComputeCrc32c(bytes)); }

// The first algorithm that the key allows. Cloud KMS has names for only some, and none for blind
// signing.
absl::StatusOr<std::pair<Algorithm, Version::CryptoKeyVersionAlgorithm>> AlgorithmOf(
    const KeyFamily& family, const KeyVersion& key) {
  const std::vector<Algorithm> allowed = family.AlgorithmsOf(key);
  if (allowed.empty())
    return absl::FailedPreconditionError(
        absl::StrCat(key.Label(), " does not have the purpose ASYMMETRIC_SIGN"));
  const AlgorithmInfo& info = Describe(allowed.front());
  const size_t bits = 8 * key.public_key.bytes();
  Version::CryptoKeyVersionAlgorithm number{};
  if (Version::CryptoKeyVersionAlgorithm_Parse(
          absl::StrCat("RSA_SIGN_", info.padding == Padding::kPss ? "PSS_" : "PKCS1_", bits, "_SHA",
                       8 * DigestBytes(info.algorithm)),
          &number)) {
    return std::pair(info.algorithm, number);
  }
  return absl::FailedPreconditionError(absl::StrCat(key.Label(), " signs ", info.name, " with ",
                                                    bits,
                                                    " bits, which is no algorithm of Cloud KMS"));
}

Version::CryptoKeyVersionAlgorithm AlgorithmOrUnspecified(const KeyFamily& family,
                                                          const KeyVersion& key) {
  const auto algorithm = AlgorithmOf(family, key);
  return algorithm.ok() ? algorithm->second : Version::CRYPTO_KEY_VERSION_ALGORITHM_UNSPECIFIED;
}

absl::StatusOr<std::pair<const KeyFamily*, const KeyVersion*>> FindVersion(const KeyView& keys,
                                                                           std::string_view text) {
  RNSIGN_ASSIGN(const KmsName name, KmsName::Parse(text, Level::kVersion));
  RNSIGN_ASSIGN(const KeyFamily* family, keys.Find(name.key));
  RNSIGN_ASSIGN(const KeyVersion* key, family->Find(name.version));
  return std::pair(family, key);
}

absl::StatusOr<ByteView> ReadDigest(const kms::Digest& digest, Algorithm algorithm) {
  const Hash hash = Describe(algorithm).hash;
  if (hash == Hash::kSha256 && digest.has_sha256()) return AsBytes(digest.sha256());
  if (hash == Hash::kSha512 && digest.has_sha512()) return AsBytes(digest.sha512());
  return Invalid("this key needs a digest of ", Describe(hash).name);
}

absl::Status FillSigningRequest(const KeyView& keys, const kms::AsymmetricSignRequest& request,
                                SigningRequest& signing) {
  RNSIGN_ASSIGN(const KmsName name, KmsName::Parse(request.name(), Level::kVersion));
  signing.options.key = name.key;
  signing.options.key_version = name.version;
  RNSIGN_ASSIGN(const auto found, FindVersion(keys, request.name()));
  RNSIGN_ASSIGN(const auto algorithm, AlgorithmOf(*found.first, *found.second));
  signing.options.algorithm = algorithm.first;
  if (request.has_digest() != request.data().empty())
    return Invalid("give either a digest or data");

  ByteView digest;
  if (request.has_digest()) {
    RNSIGN_ASSIGN(digest, ReadDigest(request.digest(), algorithm.first));
  }
  if (request.has_digest_crc32c() && request.digest_crc32c().value() != Crc32c(AsText(digest)))
    return Invalid("the checksum in digest_crc32c does not match the digest");
  if (request.has_data_crc32c() && request.data_crc32c().value() != Crc32c(request.data()))
    return Invalid("the checksum in data_crc32c does not match the data");
  signing.kind = request.has_digest() ? ItemKind::kDigest : ItemKind::kMessage;
  signing.items = {request.has_digest() ? digest : AsBytes(request.data())};
  return absl::OkStatus();
}

int64_t CreationTime(const KeyVersion& key) { return UnixTime(key.dates.created.value_or(Date())); }

// Cloud KMS has no active version, and clients such as sigstore take the newest that is enabled.
Version::CryptoKeyVersionState KmsState(VersionState state) {
  if (state == VersionState::kRetired) return Version::DESTROYED;
  return state == VersionState::kPending ? Version::DISABLED : Version::ENABLED;
}

kms::CryptoKey DescribeKey(const KeyFamily& family, std::string_view name) {
  kms::CryptoKey key;
  key.set_name(name);
  if (family.policy.purpose == Purpose::kSign) key.set_purpose(kms::CryptoKey::ASYMMETRIC_SIGN);
  key.mutable_create_time()->set_seconds(CreationTime(*family.versions.begin()->second));
  key.mutable_version_template()->set_protection_level(kms::SOFTWARE);
  key.mutable_version_template()->set_algorithm(AlgorithmOrUnspecified(family, family.Active()));
  return key;
}

Version DescribeVersion(const KeyFamily& family, const KeyVersion& key, std::string_view name) {
  Version version;
  version.set_name(name);
  version.set_state(KmsState(family.StateOf(key)));
  version.mutable_create_time()->set_seconds(CreationTime(key));
  version.set_protection_level(kms::SOFTWARE);
  version.set_algorithm(AlgorithmOrUnspecified(family, key));
  return version;
}

KmsFields FieldsOf(const kms::CryptoKey& key) {
  return {{"name", std::string(key.name())},
          {"purpose", kms::CryptoKey::CryptoKeyPurpose_Name(key.purpose())},
          {"version_template.algorithm",
           Version::CryptoKeyVersionAlgorithm_Name(key.version_template().algorithm())},
          {"version_template.protection_level",
           kms::ProtectionLevel_Name(key.version_template().protection_level())}};
}

KmsFields FieldsOf(const Version& version) {
  return {{"name", std::string(version.name())},
          {"state", Version::CryptoKeyVersionState_Name(version.state())},
          {"algorithm", Version::CryptoKeyVersionAlgorithm_Name(version.algorithm())},
          {"protection_level", kms::ProtectionLevel_Name(version.protection_level())}};
}

// Fills one page from `all`, which is sorted by its strings. A token holds the last string of the
// page before, so a reload between pages neither skips nor repeats anything.
template <class Item, class ListRequest, class Reply>
absl::Status FillPage(std::vector<std::pair<std::string, Item>> all, const ListRequest& request,
                      Reply& reply, google::protobuf::RepeatedPtrField<Item>& page) {
  constexpr int kMaxPageSize = 1000;
  constexpr std::string_view kMark = "after:";
  RNSIGN_ASSIGN(const KmsFilter filter, KmsFilter::Parse(request.filter(), FieldsOf(Item())));
  RNSIGN_ASSIGN(const bool descending, IsDescending(request.order_by()));
  if (request.page_size() < 0) return Invalid("page_size is negative");
  const int size =
      request.page_size() == 0 ? kMaxPageSize : std::min(request.page_size(), kMaxPageSize);
  std::string token;
  if (!request.page_token().empty() &&
      !(absl::WebSafeBase64Unescape(request.page_token(), &token) && token.starts_with(kMark)))
    return Invalid("page_token is not from an earlier reply");

  std::erase_if(all, [&](const auto& entry) { return !filter.Matches(FieldsOf(entry.second)); });
  reply.set_total_size(static_cast<int>(all.size()));
  if (descending) std::ranges::reverse(all);
  std::string last;
  for (auto& [id, item] : all) {
    std::string mark = absl::StrCat(kMark, id);
    if (!token.empty() && (descending ? mark >= token : mark <= token)) continue;
    if (page.size() == size) {
      reply.set_next_page_token(absl::WebSafeBase64Escape(last));
      break;
    }
    page.Add(std::move(item));
    last = std::move(mark);
  }
  return absl::OkStatus();
}

ParsedCall KmsSign(const KeyView& keys, const Request<kms::AsymmetricSignRequest>& request) {
  const kms::AsymmetricSignRequest& message = request.message;
  // A client of Cloud KMS waits for each signature.
  SigningRequest signing{
      .options = {.priority = Priority::kLatency}, .items = {ByteView()}, .is_single = true};
  signing.error = FillSigningRequest(keys, message, signing);
  kms::AsymmetricSignResponse reply;
  reply.set_name(message.name());
  reply.set_verified_digest_crc32c(message.has_digest_crc32c());
  reply.set_verified_data_crc32c(message.has_data_crc32c());
  reply.set_protection_level(kms::SOFTWARE);
  return {std::move(signing), [reply = std::move(reply)](const SignedBatch& batch) mutable {
            reply.set_signature(AsText(batch.signature(0)));
            reply.mutable_signature_crc32c()->set_value(Crc32c(reply.signature()));
            return Serialize(reply);
          }};
}

absl::StatusOr<kms::PublicKey> KmsPublicKey(const KeyView& keys,
                                            const kms::GetPublicKeyRequest& request) {
  RNSIGN_ASSIGN(const auto found, FindVersion(keys, request.name()));
  RNSIGN_ASSIGN(const auto algorithm, AlgorithmOf(*found.first, *found.second));
  const auto format = request.public_key_format();
  if (!kms::PublicKey::PublicKeyFormat_IsValid(format))
    return Invalid("public_key_format must be PEM or DER");
  kms::PublicKey reply;
  reply.set_name(request.name());
  reply.set_algorithm(algorithm.second);
  reply.set_protection_level(kms::SOFTWARE);
  reply.set_public_key_format(format);
  // The bare numbers drop a mark for PSS, which Google never sends and Go's parser refuses.
  const PublicKey& stored = found.second->public_key;
  RNSIGN_ASSIGN(const PublicKey key, PublicKey::FromNumbers(stored.modulus(), stored.exponent()));
  const std::string pem = key.Pem();
  if (format != kms::PublicKey::DER) {
    reply.set_pem(pem);
    reply.mutable_pem_crc32c()->set_value(Crc32c(pem));
  }
  if (format != kms::PublicKey::PUBLIC_KEY_FORMAT_UNSPECIFIED) {
    kms::ChecksummedData& data = *reply.mutable_public_key();
    data.set_data(format == kms::PublicKey::PEM ? pem : key.Der());
    data.mutable_crc32c_checksum()->set_value(Crc32c(data.data()));
  }
  return reply;
}

absl::StatusOr<kms::CryptoKey> KmsKey(const KeyView& keys,
                                      const kms::GetCryptoKeyRequest& request) {
  RNSIGN_ASSIGN(const KmsName name, KmsName::Parse(request.name(), Level::kKey));
  RNSIGN_ASSIGN(const KeyFamily* family, keys.Find(name.key));
  return DescribeKey(*family, request.name());
}

absl::StatusOr<Version> KmsVersion(const KeyView& keys,
                                   const kms::GetCryptoKeyVersionRequest& request) {
  RNSIGN_ASSIGN(const auto found, FindVersion(keys, request.name()));
  return DescribeVersion(*found.first, *found.second, request.name());
}

absl::StatusOr<kms::ListCryptoKeysResponse> KmsListKeys(const KeyView& keys,
                                                        const kms::ListCryptoKeysRequest& request) {
  RNSIGN_TRY(KmsName::Parse(request.parent(), Level::kKeyRing).status());
  std::vector<std::pair<std::string, kms::CryptoKey>> all;
  for (const KeyFamily* family : keys.List()) {
    const std::string& name = family->name();
    all.emplace_back(name,
                     DescribeKey(*family, absl::StrCat(request.parent(), "/cryptoKeys/", name)));
  }
  kms::ListCryptoKeysResponse reply;
  RNSIGN_TRY(FillPage(std::move(all), request, reply, *reply.mutable_crypto_keys()));
  return reply;
}

absl::StatusOr<kms::ListCryptoKeyVersionsResponse> KmsListVersions(
    const KeyView& keys, const kms::ListCryptoKeyVersionsRequest& request) {
  RNSIGN_ASSIGN(const KmsName name, KmsName::Parse(request.parent(), Level::kKey));
  RNSIGN_ASSIGN(const KeyFamily* family, keys.Find(name.key));
  std::vector<std::pair<std::string, Version>> all;
  all.reserve(family->versions.size());
  for (const auto& [number, key] : family->versions) {
    all.emplace_back(
        absl::StrFormat("%010u", number),  // So that text sorts as numbers do.
        DescribeVersion(*family, *key,
                        absl::StrCat(request.parent(), "/cryptoKeyVersions/", number)));
  }
  kms::ListCryptoKeyVersionsResponse reply;
  RNSIGN_TRY(FillPage(std::move(all), request, reply, *reply.mutable_crypto_key_versions()));
  return reply;
}

}  // namespace

std::unique_ptr<KeyService> MakeKmsService(const ServerState& state,
                                           const Connections& connections) {
  auto service = std::make_unique<KeyService>("google.cloud.kms.v1.KeyManagementService", "kms.",
                                              state, connections);
  service->Add("AsymmetricSign", UnaryCall::Signing<kms::AsymmetricSignRequest>(KmsSign));
  service->Add("GetPublicKey", UnaryCall::LookUp(KmsPublicKey));
  service->Add("GetCryptoKey", UnaryCall::LookUp(KmsKey));
  service->Add("GetCryptoKeyVersion", UnaryCall::LookUp(KmsVersion));
  service->Add("ListCryptoKeys", UnaryCall::LookUp(KmsListKeys, Ungranted::kEmptyList));
  service->Add("ListCryptoKeyVersions", UnaryCall::LookUp(KmsListVersions));
  return service;
}

}  // namespace rnsign::server
