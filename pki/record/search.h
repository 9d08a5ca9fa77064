// Finds certificates in the record.
#pragma once

#include <array>

#include "pki/record/database.h"
#include "pki/x509/revocation.h"

namespace rnsign::record {

// One that is revoked or held stays so after its end.
enum class State : uint8_t { kValid, kPending, kExpired, kHeld, kRevoked };
inline constexpr std::array<std::string_view, 5> kStateNames = {"valid", "pending", "expired",
                                                                "held", "revoked"};

// Its views last until the next one is found.
struct Found {
  State StateAt(absl::Time now) const;

  Id id;
  Id issuer;
  std::string_view serial;
  absl::Time not_after;
  std::optional<x509::Revocation> revocation;
  std::string_view authority_key_id;
  std::optional<absl::Time> not_before;  // Missing, like the key, if only an index told of it.
  bool is_ca;
  std::string_view key_sha256;
  bool is_renewal;
  Id renewed_by;
  std::string_view subject, names;
};

// A certificate must meet all that is set.
struct Query {
  Id id = 0;
  Id issuer = 0;
  std::filesystem::path manifest;  // Of the job that issued it.
  std::string serial;
  // A common name, a subject's serial number or mailbox, or an alternative name: whole, in any
  // ASCII case, and with or without its kind before it.
  std::string name;
  // One of those or the whole subject, where * stands for any text and ? for any character.
  std::string pattern;
  std::optional<absl::Time> ends_from, ends_until;  // Inclusive.
};

using Visitor = absl::FunctionRef<absl::Status(const Found&)>;

// In the order in which they were recorded. `visit` may not search too.
absl::Status ForEachCertificate(Database& database, const Query& query, Visitor visit);
absl::StatusOr<size_t> Count(Database& database, const Query& query);

struct Standing {
  Id id = 0;
  std::optional<x509::Revocation> revocation;
  Id renewed_by = 0;
};

// `issuer` is a name's DER. The id is 0 if the record lacks the certificate.
absl::StatusOr<Standing> StandingOf(Database& database, std::string_view issuer,
                                    std::string_view serial);
absl::StatusOr<Standing> StandingOf(Database& database, Id certificate);

// Empty if only an index told of the certificate.
absl::StatusOr<std::string> DerOf(Database& database, Id certificate);
absl::StatusOr<std::string> SerialOf(Database& database, Id certificate);
absl::StatusOr<std::string> IssuerText(Database& database, Id issuer);
// The serial of a certificate that was revoked because that key was compromised; empty if none was.
absl::StatusOr<std::string> FindCompromise(Database& database, std::string_view key_sha256);
absl::StatusOr<bool> HasCompromises(Database& database);
absl::StatusOr<Id> LastCertificate(Database& database);

// Takes the columns revoked_at, reason and invalid_since.
std::optional<x509::Revocation> TakeRevocation(sql::Row& row);

}  // namespace rnsign::record
