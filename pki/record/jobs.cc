#include "pki/record/jobs.h"

#include "core/hash.h"
#include "pki/record/search.h"

namespace rnsign::record {
namespace {

absl::StatusOr<std::vector<std::string>> Column(Database& database, std::string_view statement,
                                                sql::Values values) {
  std::vector<std::string> column;
  RNSIGN_TRY(database.sql().ForEach(statement, values, [&](sql::Row row) {
    column.emplace_back(row.TakeBytes());
    return absl::OkStatus();
  }));
  return column;
}

}  // namespace

absl::StatusOr<Id> BeginJob(Database& database, std::string_view header,
                            const std::filesystem::path& manifest) {
  RNSIGN_ASSIGN(const Id last, LastCertificate(database));
  std::error_code ignored;
  return database.sql().Number(
      "INSERT INTO jobs (header_sha256, manifest, after_certificate, is_finished) "
      "VALUES (?, ?, ?, false) ON CONFLICT DO UPDATE SET is_finished = false RETURNING id",
      {Sha256Hex(header), Printable(absolute(manifest, ignored)), last});
}

absl::Status FinishJob(Database& database, Id job) {
  return database.sql().Run("UPDATE jobs SET is_finished = true WHERE id = ?", {job});
}

absl::StatusOr<std::vector<std::string>> CertificatesAfter(Database& database, Id job,
                                                           size_t index) {
  return Column(database,
                "SELECT der FROM certificates CROSS JOIN contents ON certificate = id "
                "WHERE id > (SELECT after_certificate FROM jobs WHERE id = ?1) "
                "AND job = ?1 AND job_index > ?2 ORDER BY id",
                {job, index});
}

absl::StatusOr<std::vector<std::string>> UnfinishedRenewals(Database& database, absl::Time now) {
  return Column(
      database,
      "SELECT manifest FROM jobs WHERE NOT is_finished AND id IN ("
      "SELECT new.job FROM certificates old JOIN certificates new ON new.id = old.renewed_by "
      "WHERE new.not_after >= ? AND new.revoked_at IS NULL)",
      {now});
}

}  // namespace rnsign::record
