#include "pki/record/jobs.h"

#include "core/hash.h"
#include "pki/record/search.h"

namespace rnsign::record {

absl::StatusOr<Id> BeginJob(Database& database, std::string_view header,
                            const std::filesystem::path& manifest) {
  RNSIGN_ASSIGN(const Id last, LastCertificate(database));
  return database.sql().Number(
      "INSERT INTO jobs (header_sha256, manifest, after_certificate, is_finished) "
      "VALUES (?, ?, ?, false) ON CONFLICT DO UPDATE SET is_finished = false RETURNING id",
      {Sha256Hex(header), StoredPath(manifest), last});
}

absl::Status FinishJob(Database& database, Id job) {
  return database.sql().Run("UPDATE jobs SET is_finished = true WHERE id = ?", {job});
}

absl::StatusOr<Id> FindJob(Database& database, std::string_view header) {
  return database.sql().Number("SELECT id FROM jobs WHERE header_sha256 = ?", {Sha256Hex(header)});
}

absl::StatusOr<bool> HasCertificates(Database& database, Id job) {
  RNSIGN_ASSIGN(
      const Id first,
      database.sql().Number(
          "SELECT id FROM certificates "
          "WHERE id > (SELECT after_certificate FROM jobs WHERE id = ?1) AND job = ?1 LIMIT 1",
          {job}));
  return first != 0;
}

absl::StatusOr<std::vector<JobCertificate>> CertificatesAfter(Database& database, Id job,
                                                              size_t index) {
  std::vector<JobCertificate> found;
  RNSIGN_TRY(database.sql().ForEach(
      "SELECT job_index, renews, der FROM certificates CROSS JOIN contents ON certificate = id "
      "WHERE id > (SELECT after_certificate FROM jobs WHERE id = ?1) "
      "AND job = ?1 AND job_index > ?2 ORDER BY id",
      {job, index}, [&](sql::Row row) {
        found.push_back({static_cast<size_t>(row.TakeNumber()), std::string(row.TakeBytes()),
                         std::string(row.TakeBytes())});
        return absl::OkStatus();
      }));
  return found;
}

absl::StatusOr<std::vector<std::string>> UnfinishedRenewals(Database& database, absl::Time now) {
  std::vector<std::string> manifests;
  RNSIGN_TRY(database.sql().ForEach(
      "SELECT manifest FROM jobs WHERE NOT is_finished AND id IN ("
      "SELECT new.job FROM certificates old JOIN certificates new ON new.id = old.renewed_by "
      "WHERE old.not_after >= ? AND new.revoked_at IS NULL)",
      {now}, [&](sql::Row row) {
        manifests.emplace_back(row.TakeBytes());
        return absl::OkStatus();
      }));
  return manifests;
}

}  // namespace rnsign::record
