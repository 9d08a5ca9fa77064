// What the record knows of the jobs that issued its certificates.
#pragma once

#include "pki/record/database.h"

namespace rnsign::record {

// Finds the job whose manifest starts with that header, or adds it. It is unfinished from then on.
// Needs: a writing transaction.
absl::StatusOr<Id> BeginJob(Database& database, std::string_view header,
                            const std::filesystem::path& manifest);
absl::Status FinishJob(Database& database, Id job);

// 0 if there is none.
absl::StatusOr<Id> FindJob(Database& database, std::string_view header);
absl::StatusOr<bool> HasCertificates(Database& database, Id job);

struct JobCertificate {
  size_t index;
  std::string renews, der;
};

// Those for the job's requests after that index, in order.
absl::StatusOr<std::vector<JobCertificate>> CertificatesAfter(Database& database, Id job,
                                                              size_t index);

// The manifests of the unfinished jobs that have renewed a certificate that has not expired.
absl::StatusOr<std::vector<std::string>> UnfinishedRenewals(Database& database, absl::Time now);

}  // namespace rnsign::record
