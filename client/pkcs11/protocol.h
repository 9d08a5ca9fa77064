// What the module and the agent say to each other over their socket. The module sends a request and
// waits for its reply. Each is one string in the sense of fields.h. The agent remembers nothing
// between requests, so any of them can be sent again to a new agent.
//
// A request holds `kProtocolVersion`, its `RequestKind`, and that kind's message. A reply holds an
// `Outcome` and, after `kDone`, the answer. A program may keep its module loaded for months, so
// later agents must go on answering these requests.
#pragma once

#include "client/pkcs11/fields.h"

namespace rnsign::pkcs11 {

inline constexpr uint32_t kProtocolVersion = 1;
// One less than the system allows, as the agent first gives its socket a longer name.
inline constexpr size_t kLongestSocketPath = 106;
inline constexpr size_t kMaxRequestBytes = 1024;
inline constexpr size_t kMaxReplyBytes = size_t{64} << 20;

enum class RequestKind : uint8_t { kList, kSign, kRefusal, kLast = kRefusal };

enum class Outcome : uint8_t {
  kDone,
  kRejected,     // By a grant, a quota or a key's policy; or the key's version no longer signs.
  kUnavailable,  // The server is away, or full.
  kFailed,
  kLast = kFailed,
};

// One version of a key. The fingerprint tells when another key has taken its name and number.
struct KeyReference {
  std::string_view name;
  uint32_t version = 0;
  std::string_view fingerprint;

  bool operator==(const KeyReference&) const = default;
  static auto Fields(auto& self) { return std::tie(self.name, self.version, self.fingerprint); }
};

// Its answer is a string that identifies the listing, and then a string for each `ObjectRecord`.
// The answer is empty if the module has that listing already.
struct ListRequest {
  static constexpr RequestKind kKind = RequestKind::kList;

  std::string_view known_listing;

  static auto Fields(auto& self) { return std::tie(self.known_listing); }
};

// Its answer is a `SignAnswer`.
struct SignRequest {
  static constexpr RequestKind kKind = RequestKind::kSign;

  KeyReference key;
  uint32_t algorithm = 0;  // As `Algorithm` numbers them.
  std::string_view digest;

  bool operator==(const SignRequest&) const = default;
  static auto Fields(auto& self) { return std::tie(self.key, self.algorithm, self.digest); }
};

// It repeats its request, so that no mix-up of connections can give a caller another's signature.
struct SignAnswer {
  SignRequest request;
  std::string_view signature;

  static auto Fields(auto& self) { return std::tie(self.request, self.signature); }
};

enum class Reason : uint8_t {
  kMechanism,   // `detail` is its number.
  kNotAllowed,  // By the key's policy. `detail` is the mechanism's number.
  kPssHash,     // `detail` is the number of the mechanism that was named as the hash.
  kPssMask,     // `detail` is the number of the mask generation function.
  kPssSalt,     // `detail` is its length.
  kDigestInfo,  // `detail` is the length of the data.
  kDigestSize,  // The same.
  kDecryption,
  kLast = kDecryption,
};

// Tells what the module has refused, as it has no log of its own. Its answer is empty.
struct Refusal {
  static constexpr RequestKind kKind = RequestKind::kRefusal;

  Reason reason = Reason::kMechanism;
  uint32_t detail = 0;
  std::string_view key_name;

  static auto Fields(auto& self) { return std::tie(self.reason, self.detail, self.key_name); }
};

enum class ObjectKind : uint8_t {
  kPrivateKey,
  kPublicKey,
  kCertificate,
  kIssuerCertificate,
  kLast = kIssuerCertificate,
};

// One object of the token. Fields that its kind lacks are empty, and all are public.
struct ObjectRecord {
  ObjectKind kind = ObjectKind::kPrivateKey;
  std::string_view label;
  std::string_view id;

  KeyReference key;
  uint32_t algorithms = 0;  // Bit N is set if the key may sign with algorithm number N.
  uint32_t bits = 0;
  std::string_view modulus;
  std::string_view exponent;

  // In DER.
  std::string_view public_key_info;
  std::string_view certificate;
  std::string_view subject;
  std::string_view issuer;
  std::string_view serial_number;

  std::string_view unique_id;  // It depends on all of the above.

  static auto Fields(auto& self) {
    return std::tie(self.kind, self.label, self.id, self.key, self.algorithms, self.bits,
                    self.modulus, self.exponent, self.public_key_info, self.certificate,
                    self.subject, self.issuer, self.serial_number, self.unique_id);
  }
};

}  // namespace rnsign::pkcs11
