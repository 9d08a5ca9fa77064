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

class Recorder {
 public:
  // Both must outlast it.
  Recorder(record::Database& reader, const Terms& terms) : reader_(reader), terms_(terms) {}

  // Comes before the rest, unless the job is a dry run. `repeats_order` says that the entries will
  // be those that came after the manifest's in the earlier runs.
  absl::Status Begin(std::string_view header, const std::filesystem::path& manifest,
                     const History& history, bool repeats_order);
  // Before signing: gives an entry its certificate if an earlier run recorded one, and otherwise
  // rejects it if a revocation rules it out. Needs: validated entries, in order.
  absl::Status Prepare(const CertificateForm& form, std::vector<Entry>& entries);
  // Records those that have a summary, and takes that. It rejects any that a revocation has ruled
  // out since. It may run beside `Prepare`.
  absl::Status Record(std::vector<Entry>& entries);
  absl::Status Finish();

 private:
  void Adopt(const CertificateForm& form, Entry& entry);

  record::Database& reader_;
  std::unique_ptr<record::Database> writer_;
  const Terms& terms_;
  record::Id job_ = 0;
  // DER, by the serial that it renews and by its fields from the subject on.
  std::multimap<std::pair<std::string, std::string>, std::string> unwritten_;
  size_t settled_ = 0;  // How many of the next entries an earlier run has recorded or rejected.
};

}  // namespace rnsign::issue
