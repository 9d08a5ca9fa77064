#include "pki/record/search.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "pki/record/summary.h"
#include "pki/x509/alt_name.h"
#include "pki/x509/syntax.h"

namespace rnsign::record {
namespace {

using sql::Blob;

// Without a kind before it, and with an address in its one indexed spelling.
std::string Bare(std::string_view name) {
  for (const std::string_view kind : {"cn=", "serialnumber=", "emailaddress=", "dns:", "ip:",
                                      "email:", "uri:", "upn:", "hardware:"}) {
    if (absl::ConsumePrefix(&name, kind)) break;
  }
  const std::optional<std::string> address = x509::ParseIpAddress(name);
  if (!address) return std::string(name);
  return x509::AltName{x509::AltName::kIp, *address}.Text().substr(std::strlen("IP:"));
}

absl::Status Select(Database& database, std::string_view columns, const Query& query,
                    absl::FunctionRef<absl::Status(sql::Row)> visit) {
  std::string statement = absl::StrCat("SELECT ", columns, " FROM certificates WHERE true");
  std::vector<sql::Value> values;
  const auto require = [&](bool is_set, std::string_view condition, sql::Values its_values) {
    if (!is_set) return;
    absl::StrAppend(&statement, " AND ", condition);
    values.insert(values.end(), its_values.begin(), its_values.end());
  };
  const std::string name = IndexedForm(query.name), bare_name = Bare(name);
  const std::string glob = absl::StrReplaceAll(IndexedForm(query.pattern), {{"[", "[[]"}});
  const std::string bare_glob = Bare(glob);
  const std::string manifest = StoredPath(query.manifest);
  require(!manifest.empty(), "job IN (SELECT id FROM jobs WHERE manifest = ?)", {manifest});
  require(query.id != 0, "id = ?", {query.id});
  require(query.issuer != 0, "issuer = ?", {query.issuer});
  require(!query.serial.empty(), "serial = ?", {Blob{query.serial}});
  require(!name.empty(),
          "id IN (WITH RECURSIVE blocks (number) AS (SELECT max(block) FROM names UNION ALL "
          "SELECT number - 1 FROM blocks WHERE number > 0) "
          "SELECT certificate FROM blocks CROSS JOIN names ON block = number AND name IN (?, ?))",
          {name, bare_name});
  require(!query.pattern.empty(),
          "(lower(subject) GLOB ? OR id IN (SELECT certificate FROM names WHERE name GLOB ?))",
          {glob, bare_glob});
  require(query.ends_from.has_value(), "not_after >= ?", {query.ends_from});
  require(query.ends_until.has_value(), "not_after <= ?", {query.ends_until});
  return database.sql().ForEach(statement + " ORDER BY id", values, visit);
}

absl::StatusOr<std::string> Bytes(Database& database, std::string_view statement, sql::Value key) {
  std::string bytes;
  RNSIGN_TRY(database.sql().ForEach(statement, {key}, [&](sql::Row row) {
    bytes = row.TakeBytes();
    return absl::OkStatus();
  }));
  return bytes;
}

absl::StatusOr<Standing> ReadStanding(Database& database, std::string_view statement,
                                      sql::Values values) {
  Standing standing;
  RNSIGN_TRY(database.sql().ForEach(statement, values, [&](sql::Row row) {
    standing = {row.TakeNumber(), TakeRevocation(row), row.TakeNumber()};
    return absl::OkStatus();
  }));
  return standing;
}

}  // namespace

State Found::StateAt(absl::Time now) const {
  if (revocation) return revocation->is_hold() ? State::kHeld : State::kRevoked;
  if (not_after < now) return State::kExpired;
  return not_before > now ? State::kPending : State::kValid;
}

std::optional<x509::Revocation> TakeRevocation(sql::Row& row) {
  const std::optional<absl::Time> time = row.TakeOptionalTime();
  const auto reason = static_cast<x509::Reason>(row.TakeNumber());
  const std::optional<absl::Time> invalid_since = row.TakeOptionalTime();
  if (!time) return std::nullopt;
  return x509::Revocation{*time, reason, invalid_since};
}

absl::Status ForEachCertificate(Database& database, const Query& query, Visitor visit) {
  constexpr std::string_view kColumns =
      "id, issuer, serial, not_after, revoked_at, reason, invalid_since, authority_key_id, "
      "not_before, is_ca, key_sha256, renews IS NOT NULL, renewed_by, subject, names";
  return Select(database, kColumns, query, [&](sql::Row row) {
    return visit({row.TakeNumber(), row.TakeNumber(), row.TakeBytes(), row.TakeTime(),
                  TakeRevocation(row), row.TakeBytes(), row.TakeOptionalTime(),
                  row.TakeNumber() != 0, row.TakeBytes(), row.TakeNumber() != 0, row.TakeNumber(),
                  row.TakeBytes(), row.TakeBytes()});
  });
}

absl::StatusOr<size_t> Count(Database& database, const Query& query) {
  size_t count = 0;
  RNSIGN_TRY(Select(database, "count(*)", query, [&](sql::Row row) {
    count = row.TakeNumber();
    return absl::OkStatus();
  }));
  return count;
}

absl::StatusOr<Standing> StandingOf(Database& database, std::string_view issuer,
                                    std::string_view serial) {
  RNSIGN_ASSIGN(const Id issuer_id, database.FindIssuer(issuer));
  return ReadStanding(database,
                      "SELECT id, revoked_at, reason, invalid_since, renewed_by FROM certificates "
                      "WHERE serial = ? AND issuer = ?",
                      {Blob{der::NaturalContent(serial)}, issuer_id});
}

absl::StatusOr<Standing> StandingOf(Database& database, Id certificate) {
  return ReadStanding(
      database,
      "SELECT id, revoked_at, reason, invalid_since, renewed_by FROM certificates WHERE id = ?",
      {certificate});
}

absl::StatusOr<std::string> DerOf(Database& database, Id certificate) {
  return Bytes(database, "SELECT der FROM contents WHERE certificate = ?", certificate);
}

absl::StatusOr<std::string> SerialOf(Database& database, Id certificate) {
  return Bytes(database, "SELECT serial FROM certificates WHERE id = ?", certificate);
}

absl::StatusOr<std::string> IssuerText(Database& database, Id issuer) {
  return Bytes(database, "SELECT name_text FROM issuers WHERE id = ?", issuer);
}

absl::StatusOr<std::string> FindCompromise(Database& database, std::string_view key_sha256) {
  return Bytes(
      database,
      "SELECT serial FROM certificates WHERE key_sha256 = ? AND reason IN (1, 2, 10) LIMIT 1",
      Blob{key_sha256});
}

absl::StatusOr<bool> HasCompromises(Database& database) {
  RNSIGN_ASSIGN(const int64_t found,
                database.sql().Number("SELECT true FROM certificates INDEXED BY compromised_keys "
                                      "WHERE reason IN (1, 2, 10) LIMIT 1"));
  return found != 0;
}

absl::StatusOr<Id> LastCertificate(Database& database) {
  return database.sql().Number("SELECT max(id) FROM certificates");
}

}  // namespace rnsign::record
