// What the record's revocations rule out for a job.
#pragma once

#include "pki/issue/entry.h"
#include "pki/issue/terms.h"
#include "pki/record/search.h"

namespace rnsign::issue {

// Explains which of them the record has as revoked, or whose key as compromised.
absl::Status CheckNotRevoked(record::Database& database, const x509::CaCertificates& chain);
// `public_key` is a SubjectPublicKeyInfo.
absl::Status CheckNotCompromised(record::Database& database, std::string_view public_key);

// For one transaction.
class Screening {
 public:
  static absl::StatusOr<Screening> Begin(record::Database& database, const Terms& terms);

  // Rejects the entry if it is ruled out, unless an earlier run has made its certificate. One that
  // the job picked by itself is skipped, and any other refused. Gives the id of the certificate
  // that it renews, if the record has that.
  absl::StatusOr<record::Id> Judge(Entry& entry, bool warns) const;

 private:
  Screening(record::Database& database, const Terms& terms) : database_(database), terms_(terms) {}

  // Empty if there is none.
  absl::StatusOr<std::string> ObjectionToRenewal(const record::Standing& old) const;

  record::Database& database_;
  const Terms& terms_;
  bool has_compromises_ = false;
  bool distrusts_old_ca_ = false;
};

}  // namespace rnsign::issue
