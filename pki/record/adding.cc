#include "pki/record/adding.h"

#include "core/text.h"
#include "pki/x509/serial.h"

namespace rnsign::record {
namespace {

using sql::Blob;

absl::Status AddNamesAndContents(sql::Connection& sql, Id id, const Summary& certificate) {
  for (const std::string& name : certificate.indexed_names) {
    RNSIGN_TRY(
        sql.Run("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", {id >> kNameBlockBits, name, id}));
  }
  if (certificate.der.empty()) return absl::OkStatus();
  return sql.Run("INSERT INTO contents VALUES (?, ?)", {id, Blob{certificate.der}});
}

absl::StatusOr<Added> Merge(sql::Connection& sql, Id issuer, const Summary& certificate) {
  Added added{0, Added::As::kKnown};
  RNSIGN_TRY(sql.ForEach(
      "SELECT id, not_after, der, subject FROM certificates LEFT JOIN contents ON certificate = id "
      "WHERE serial = ? AND issuer = ?",
      {Blob{certificate.serial}, issuer}, [&](sql::Row row) {
        added.id = row.TakeNumber();
        const absl::Time not_after = row.TakeTime();
        const std::string_view der = row.TakeBytes();
        if (der.empty() && !certificate.der.empty()) added.as = Added::As::kCompleted;
        if (not_after == certificate.not_after &&
            (der.empty() || certificate.der.empty() || der == certificate.der))
          return absl::OkStatus();
        return absl::AlreadyExistsError(
            absl::StrCat("its serial ", x509::SerialText(certificate.serial),
                         " is that of another certificate from a CA of the same name, for ",
                         Quote(row.TakeBytes())));
      }));
  if (added.as == Added::As::kKnown) return added;
  RNSIGN_TRY(sql.Run(
      "UPDATE certificates SET authority_key_id = ?, not_before = ?, is_ca = ?, key_sha256 = ?, "
      "subject = ?, names = ? WHERE id = ?",
      {Blob{certificate.authority_key_id}, certificate.not_before, certificate.is_ca,
       Blob{certificate.key_sha256}, certificate.subject, certificate.names, added.id}));
  RNSIGN_TRY(AddNamesAndContents(sql, added.id, certificate));
  return added;
}

}  // namespace

absl::StatusOr<Added> Add(Database& database, const Summary& certificate, const Origin& origin) {
  sql::Connection& sql = database.sql();
  RNSIGN_ASSIGN(const Id issuer, database.AddIssuer(certificate.issuer));
  RNSIGN_TRY(sql.Run(
      "INSERT INTO certificates (issuer, serial, not_after, authority_key_id, not_before, is_ca, "
      "key_sha256, job, job_index, renews, subject, names) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
      "?, ?) "
      "ON CONFLICT DO NOTHING",
      {issuer, Blob{certificate.serial}, certificate.not_after, Blob{certificate.authority_key_id},
       certificate.not_before, certificate.is_ca, Blob{certificate.key_sha256}, origin.job,
       origin.index, Blob{origin.renews}, certificate.subject, certificate.names}));
  const Id id = sql.inserted();
  if (id == 0) {
    RNSIGN_ASSIGN(const Added added, Merge(sql, issuer, certificate));
    if (origin.renews.empty()) return added;
    RNSIGN_TRY(sql.Run("UPDATE certificates SET renews = ? WHERE id = ? AND renews IS NULL",
                       {Blob{origin.renews}, added.id}));
    return added;
  }
  RNSIGN_TRY(AddNamesAndContents(sql, id, certificate));
  return Added{id, Added::As::kNew};
}

absl::Status MarkRenewed(Database& database, Id old, Id renewal) {
  return database.sql().Run(
      "UPDATE certificates SET renewed_by = ? WHERE id = ? AND renewed_by IS NULL", {renewal, old});
}

absl::Status MarkAllRenewed(Database& database) {
  return database.sql().Run(
      "UPDATE certificates AS old SET renewed_by = new.id FROM certificates AS new "
      "WHERE new.renews IS NOT NULL AND old.serial = new.renews AND old.id != new.id "
      "AND old.key_sha256 = new.key_sha256 AND old.renewed_by IS NULL");
}

}  // namespace rnsign::record
