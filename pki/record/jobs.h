// What the record knows of the jobs that issued its certificates.
#pragma once

#include "pki/record/database.h"

namespace rnsign::record {

// Finds the job whose manifest starts with that header, or adds it. It is unfinished from then on.
// Needs: a writing transaction.
absl::StatusOr<Id> BeginJob(Database& database, std::string_view header,
                            const std::filesystem::path& manifest);
absl::Status FinishJob(Database& database, Id job);

// The DER of the job's certificates for requests after that index, in order.
absl::StatusOr<std::vector<std::string>> CertificatesAfter(Database& database, Id job,
                                                           size_t index);

// The manifests of the unfinished jobs that have renewed a certificate that is still in force.
absl::StatusOr<std::vector<std::string>> UnfinishedRenewals(Database& database, absl::Time now);

}  // namespace rnsign::record
