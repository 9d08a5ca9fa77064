// What a signer tells of its keys, in process or through a server. All of it is public.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/algorithm.h"
#include "core/date.h"

namespace rnsign {

// A key makes padded signatures, or blind ones (RFC 9474). A blind signature is the raw private
// operation, with which a caller could forge any other kind, so no key does both.
enum class Purpose : uint8_t { kSign, kBlind };

constexpr std::string_view NameOf(Purpose purpose) {
  return purpose == Purpose::kBlind ? "blind" : "sign";
}

// Where a version stands in a rotation, numbered as in the protocol. In every state it is in the
// key's JWK Set.
enum class VersionState : uint8_t {
  kUnknown,     // From a server that does not say.
  kPending,     // Above the active version. It signs only for a caller that names it.
  kActive,      // It signs for callers that name no version.
  kSuperseded,  // Below the active version. It signs only for a caller that names it.
  kRetired,     // Only its public key is left.
};

constexpr std::string_view NameOf(VersionState state) {
  constexpr std::array kNames = {"unknown", "pending", "active", "superseded", "retired"};
  return kNames.at(static_cast<size_t>(state));
}

struct VersionDates {
  std::optional<Date> created;
  std::optional<Date> active_from;  // Without it, a version may be active at once.
  std::optional<Date> retired;
};

struct VersionInfo {
  uint32_t version = 0;
  VersionState state = VersionState::kUnknown;
  size_t bits = 0;
  std::string kid;
  VersionDates dates;
};

// A named key. `bits` and `algorithms` are those of the active version.
struct KeyInfo {
  std::string name;
  std::vector<uint32_t> versions;  // Retired ones too.
  uint32_t active_version = 0;
  size_t bits = 0;
  std::vector<Algorithm> algorithms;
  Purpose purpose = Purpose::kSign;
  // One for each of `versions`; none from a server that does not send them.
  std::vector<VersionInfo> version_details;
  bool is_read_only = false;  // The caller's grant does not let it sign with this key.
};

struct PublicKeyInfo {
  std::string pem;
  uint32_t key_version = 0;
  size_t bits = 0;
  std::string jwk;   // Of that version.
  std::string jwks;  // A JWK Set of every version, the active one first.
  // The RFC 7638 thumbprint, whatever the JWK's `kid`. Empty from a server that does not send it.
  std::string key_fingerprint;
  // Of a blind key only: the DER of RFC 9578, section 6.5. Its SHA-256 is the `token_key_id`.
  std::string token_key;
  // The version's certificate and then its issuers. Empty if it has none.
  std::string certificate_pem;
  VersionState state = VersionState::kUnknown;
};

}  // namespace rnsign
