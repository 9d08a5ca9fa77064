#include "pki/record/revocations.h"

#include "pki/record/search.h"

namespace rnsign::record {
namespace {

int Gravity(x509::Reason reason) {
  if (reason == x509::Reason::kCertificateHold) return 0;
  if (reason == x509::Reason::kUnspecified) return 1;
  return IsCompromise(reason) ? 3 : 2;
}

}  // namespace

x509::Revocation Combine(const std::optional<x509::Revocation>& had,
                         const x509::Revocation& wanted) {
  if (!had) return wanted;
  x509::Revocation result = *had;
  if (Gravity(wanted.reason) > Gravity(had->reason)) result.reason = wanted.reason;
  if (wanted.invalid_since && (!had->invalid_since || wanted.invalid_since < had->invalid_since))
    result.invalid_since = wanted.invalid_since;
  return result;
}

absl::Status SetRevocation(Database& database, Id certificate,
                           const std::optional<x509::Revocation>& revocation) {
  constexpr std::string_view kUpdate =
      "UPDATE certificates SET revoked_at = ?, reason = ?, invalid_since = ? WHERE id = ?";
  if (!revocation) return database.sql().Run(kUpdate, {{}, {}, {}, certificate});
  return database.sql().Run(kUpdate, {revocation->time, static_cast<int>(revocation->reason),
                                      revocation->invalid_since, certificate});
}

absl::Status ForEachRevocation(
    Database& database, Id issuer, std::optional<absl::Time> listed_at,
    absl::FunctionRef<void(std::string_view serial, const x509::Revocation&)> visit) {
  return database.sql().ForEach(
      "SELECT serial, revoked_at, reason, invalid_since FROM certificates "
      "WHERE issuer = ? AND revoked_at IS NOT NULL AND max(revoked_at, not_after) >= ? "
      "ORDER BY serial",
      {issuer, listed_at.value_or(absl::InfinitePast())}, [&](sql::Row row) {
        const std::string_view serial = row.TakeBytes();
        if (const auto revocation = TakeRevocation(row)) visit(serial, *revocation);
        return absl::OkStatus();
      });
}

absl::StatusOr<size_t> CountRevocations(Database& database, Id issuer) {
  return database.sql().Number(
      "SELECT count(*) FROM certificates WHERE issuer = ? AND revoked_at IS NOT NULL", {issuer});
}

absl::StatusOr<BigInt> CrlNumberOf(Database& database, Id issuer) {
  BigInt number;
  RNSIGN_TRY(database.sql().ForEach(
      "SELECT crl_number FROM issuers WHERE id = ?", {issuer}, [&](sql::Row row) {
        if (number.set_str(std::string(row.TakeBytes()), 10) == 0) return absl::OkStatus();
        return Invalid(database.sql().label(), ": a CRL number in it is damaged");
      }));
  return number;
}

absl::Status RaiseCrlNumber(Database& database, Id issuer, const BigInt& number) {
  RNSIGN_ASSIGN(const BigInt last, CrlNumberOf(database, issuer));
  if (number <= last) return absl::OkStatus();
  return database.sql().Run("UPDATE issuers SET crl_number = ? WHERE id = ?",
                            {number.get_str(), issuer});
}

}  // namespace rnsign::record
