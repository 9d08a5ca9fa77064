// A job's dealings with the record.
//
// A certificate is in the record, and on its disk, before any of it is written out. After a crash
// the record may therefore hold certificates that the output lacks. Each takes the place of a new
// one when its request comes round again, so the record too ends with one for each request.
#pragma once

#include <map>

#include "pki/issue/certificate_form.h"
#include "pki/issue/history.h"
#include "pki/record/database.h"

namespace rnsign::issue {

// Explains which of them the record has as revoked.
absl::Status CheckNotRevoked(record::Database& database, const x509::CaCertificates& chain);

class Recorder {
 public:
  // A certificate that is not to be renewed is skipped if the job `picks_renewals` by itself, and
  // refused if it was given. `reader` must outlast it.
  Recorder(record::Database& reader, const Terms& terms, bool picks_renewals)
      : reader_(reader), terms_(terms), picks_renewals_(picks_renewals) {}

  // Comes before the rest, unless the job is a dry run.
  absl::Status Begin(std::string_view header, const std::filesystem::path& manifest,
                     const History& history);
  // Before signing: gives an entry its certificate if an earlier run recorded one, and otherwise
  // rejects it if a revocation rules it out. Needs: validated entries, in order.
  absl::Status Prepare(const CertificateForm& form, std::vector<Entry>& entries);
  // Records those that have a summary, and takes that. It rejects any that a revocation has ruled
  // out since. It may run beside `Prepare`.
  absl::Status Record(std::vector<Entry>& entries);
  absl::Status Finish();

 private:
  // Gives the id of the certificate that the entry renews, if any.
  absl::StatusOr<record::Id> Screen(record::Database& database, Entry& entry) const;
  absl::Status RecordOne(Entry& entry);

  record::Database& reader_;
  std::unique_ptr<record::Database> writer_;
  const Terms& terms_;
  bool picks_renewals_;
  record::Id job_ = 0;
  std::multimap<std::string, std::string> unwritten_;  // DER, by the fields from the subject on.
};

}  // namespace rnsign::issue
