#include "client/agent/requests.h"

#include "client/pkcs11/hashing.h"
#include "client/pkcs11/mechanisms.h"
#include "core/hash.h"
#include "core/text.h"
#include "signer/batch.h"

namespace rnsign::agent {
namespace {

using pkcs11::Outcome;
using pkcs11::Read;
using pkcs11::Reason;
using pkcs11::RequestKind;
using pkcs11::Write;

absl::Status Check(const pkcs11::SignRequest& request) {
  const auto algorithm = AlgorithmFromNumber(static_cast<int>(request.algorithm));
  if (!algorithm) return Invalid("there is no algorithm number ", request.algorithm);
  if (request.key.version == 0) return Invalid("it names no version of the key");
  return CheckDigestLength(*algorithm, request.digest.size());
}

template <class Message>
absl::StatusOr<Request> Parse(std::string_view body) {
  Message message;
  if (!Read(body, message) || !body.empty()) return Invalid("its fields do not fit its kind");
  if constexpr (std::is_same_v<Message, pkcs11::SignRequest>) RNSIGN_TRY(Check(message));
  return message;
}

Reply Frame(Outcome outcome, std::string_view answer) {
  std::string frame;
  frame.reserve(2 * pkcs11::kNumberBytes + answer.size());
  Write(frame, static_cast<uint32_t>(pkcs11::kNumberBytes + answer.size()));
  Write(frame, outcome);
  return std::make_shared<const std::string>(std::move(frame.append(answer)));
}

Outcome OutcomeOf(const absl::Status& failure) {
  switch (failure.code()) {
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kUnauthenticated:
      return Outcome::kRejected;
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kUnavailable:
      return Outcome::kUnavailable;
    default:
      return Outcome::kFailed;
  }
}

// The module's own, and those that programs most often try in their place.
std::string MechanismName(CK_MECHANISM_TYPE type) {
  if (const pkcs11::HashNames* names = pkcs11::FindHash(type)) return Describe(names->hash).name;
  if (const pkcs11::Mechanism* known = pkcs11::FindMechanism(type)) {
    return absl::StrCat(known->padding == Padding::kPss ? "PSS" : "PKCS#1 v1.5",
                        known->hash ? " with " : "",
                        known->hash ? Describe(*known->hash).name : "");
  }
  switch (type) {
    case CKM_RSA_X_509:
      return "raw RSA (CKM_RSA_X_509)";
    case CKM_MD5_RSA_PKCS:
      return "MD5";
    case CKM_SHA_1:
    case CKM_SHA1_RSA_PKCS:
    case CKM_SHA1_RSA_PKCS_PSS:
      return "SHA-1";
    case CKM_SHA224:
    case CKM_SHA224_RSA_PKCS:
    case CKM_SHA224_RSA_PKCS_PSS:
      return "SHA-224";
    default:
      return absl::StrCat("mechanism 0x", absl::Hex(type));
  }
}

}  // namespace

absl::StatusOr<std::optional<Request>> TakeRequest(std::string_view& input) {
  uint32_t size = 0;
  if (std::string_view start = input; Read(start, size) && size > pkcs11::kMaxRequestBytes)
    return Invalid("it has ", size, " bytes, and the limit is ", pkcs11::kMaxRequestBytes);
  std::string_view rest = input, body;
  if (!Read(rest, body)) return std::nullopt;
  input = rest;

  uint32_t version = 0;
  if (!Read(body, version) || version != pkcs11::kProtocolVersion)
    return Invalid("it is not of this agent's protocol; is the module of a later release?");
  RequestKind kind{};
  if (!Read(body, kind)) return Invalid("it is of no known kind");
  if (kind == RequestKind::kList) return Parse<pkcs11::ListRequest>(body);
  if (kind == RequestKind::kSign) return Parse<pkcs11::SignRequest>(body);
  return Parse<pkcs11::Refusal>(body);
}

Reply ReplyWith(std::string_view answer) { return Frame(Outcome::kDone, answer); }
Reply ReplyTo(const absl::Status& failure) { return Frame(OutcomeOf(failure), ""); }

std::string Explain(const pkcs11::Refusal& refusal) {
  constexpr std::string_view kOffer =
      "; rnsign signs with SHA-256, SHA-384 or SHA-512, in PKCS#1 v1.5 or PSS";
  constexpr uint32_t kSha1DigestInfoBytes = 35;
  const uint32_t detail = refusal.detail;
  switch (refusal.reason) {
    case Reason::kMechanism:
      return absl::StrCat("it asked for ", MechanismName(detail), kOffer);
    case Reason::kNotAllowed:
      return absl::StrCat("it asked for ", MechanismName(detail),
                          ", which is not among the key's algorithms; see `rnsign keys`");
    case Reason::kPssHash:
      return absl::StrCat(
          "its PSS parameters name ", MechanismName(detail),
          "; the hash must be SHA-256, SHA-384 or SHA-512, and the mechanism's own if it has one");
    case Reason::kPssMask:
      return "its PSS parameters name a mask with another hash; use MGF1 with the same hash";
    case Reason::kPssSalt:
      return absl::StrCat("it asked for a PSS salt of ", detail,
                          " bytes; the salt must be as long as the hash (for OpenSSL, "
                          "rsa_pss_saltlen:digest)");
    case Reason::kDigestInfo:
      return absl::StrCat("it gave CKM_RSA_PKCS ", detail, " bytes",
                          detail == kSha1DigestInfoBytes ? ", as for SHA-1" : "",
                          ", and not a DigestInfo of SHA-256, SHA-384 or SHA-512");
    case Reason::kDigestSize:
      return absl::StrCat("it gave CKM_RSA_PKCS_PSS ", detail,
                          " bytes, and not a digest of the hash that it named");
    case Reason::kDecryption:
      break;
  }
  return "it asked to decrypt, and rnsign only signs (for TLS, use ECDHE suites or TLS 1.3)";
}

}  // namespace rnsign::agent
