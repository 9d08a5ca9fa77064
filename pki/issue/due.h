// The record's certificates that end soon, as the inputs of a job that renews them.
#pragma once

#include "pki/issue/inputs.h"
#include "pki/record/database.h"
#include "pki/x509/certificate_file.h"

namespace rnsign::issue {

struct DueRule {
  bool operator==(const DueRule&) const = default;

  absl::Duration ending_within;
  absl::Duration ended_within;  // How long ago it may have expired.
  std::string pattern;          // If given, one of its names must fit.
};

// Picks the same certificates whatever the record learns later, so that a job can be finished. It
// therefore picks revoked ones too, and leaves them to the `Screening`.
struct DueSelection {
  DueRule rule;
  absl::Time at;
  record::Id last_certificate;
};

class DueCertificates final : public Inputs {
 public:
  // None of them revoked or renewed.
  struct Counts {
    size_t leaves = 0;
    size_t aged = 0;  // Of those, the ones that are not fresh from a renewal.
    size_t cas = 0;
    size_t missed = 0;  // They ended too long ago, though by less than `ending_within`.
  };

  // Of those CAs, apart from what had been renewed before. `database` must outlast it.
  static absl::StatusOr<DueCertificates> Open(record::Database& database,
                                              const x509::CaCertificates& issuers,
                                              const DueSelection& selection);

  const Counts& counts() const { return counts_; }

  const std::string& fingerprint() const override { return fingerprint_; }
  absl::StatusOr<std::vector<Part>> Next() override;
  void Rewind() override { next_ = 0; }

 private:
  explicit DueCertificates(record::Database& database) : database_(&database) {}

  absl::StatusOr<Entry> Read(size_t number) const;

  record::Database* database_;
  std::vector<record::Id> ids_;
  Counts counts_;
  std::string fingerprint_;
  size_t next_ = 0;
};

}  // namespace rnsign::issue
