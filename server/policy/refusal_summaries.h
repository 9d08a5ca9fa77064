// Sums up the requests of a caller that keeps getting no signature, which would otherwise fill the
// audit log's disk at no cost. No threads, no locks, no clock of its own.
#pragma once

#include <map>
#include <vector>

#include "server/policy/audit_record.h"
#include "signer/clock.h"

namespace rnsign::server {

// A run is the refusals of one origin with one outcome, until there has been none for `kQuiet`.
class RefusalSummaries {
 public:
  static constexpr size_t kLinesOfRun = 20;
  static constexpr std::chrono::seconds kInterval{5};
  static constexpr std::chrono::seconds kQuiet{60};
  // Further origins share a run for each outcome.
  static constexpr size_t kMaxRuns = 256;

  // False if the record should have a line of its own.
  bool Absorb(const AuditRecord& record, Time now);
  // Those that have gathered for `kInterval`. With `kNever`, all.
  std::vector<AuditRecord> TakeDue(Time now);

 private:
  struct Run {
    size_t lines = 0;
    Time last;
    AuditRecord summary;
    Time due;  // If the summary has repeats.
  };

  std::map<std::pair<std::string, absl::StatusCode>, Run> runs_;
};

}  // namespace rnsign::server
