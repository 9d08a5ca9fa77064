// Prints certificates of the record to standard output, as they come.
#pragma once

#include <map>

#include "pki/record/search.h"

namespace rnsign::cli {

enum class Format : uint8_t { kTable, kJsonLines, kPem };

class CertificatePrinter {
 public:
  CertificatePrinter(record::Database& database, Format format, absl::Time now)
      : database_(database), format_(format), now_(now) {}

  size_t count() const { return count_; }

  absl::Status Add(const record::Found& found);
  // Fails if PEM was asked for, and the record has only an index's line for some.
  absl::Status Finish();

 private:
  void AddRow(const record::Found& found);
  absl::Status AddJson(const record::Found& found);
  absl::Status AddPem(const record::Found& found);

  record::Database& database_;
  Format format_;
  absl::Time now_;
  std::map<record::Id, std::string> issuers_;
  std::string text_;
  size_t count_ = 0, without_contents_ = 0;
};

}  // namespace rnsign::cli
