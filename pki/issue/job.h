// Turns any number of requests into certificates, each exactly once however often it is stopped.
#pragma once

#include "client/client.h"
#include "pki/issue/ledger.h"
#include "pki/issue/table/table.h"

namespace rnsign::issue {

struct JobOptions {
  // One of these three. The last renews the record's certificates that are due.
  std::vector<std::string> inputs;
  std::optional<TableOptions> table;
  std::optional<DueRule> due;

  TermsOptions terms;

  std::filesystem::path output;    // A dry run needs none.
  std::filesystem::path manifest;  // By default, beside the output.
  std::filesystem::path database;  // If given, the record.
  bool folder = false;
  bool chain = false;
  bool dry_run = false;
  bool retry_refused = false;  // The inputs may differ from those that the job began with.

  size_t threads = 1;      // For validating requests.
  bool spot_check = true;  // Verify one signature of each batch. A signer in this process has.

  // Called for each entry that this run deals with: in order, one at a time, on any thread.
  std::function<absl::Status(const Entry&)> report = [](const Entry&) { return absl::OkStatus(); };
  // Called with each warning about the job as a whole, never at the same time as `report`.
  std::function<void(std::string_view)> warn = [](std::string_view) {};
};

struct JobSummary {
  Tally earlier, now;  // By earlier runs, and by this one.
  size_t repeats = 0;  // Certificates for a request that the job had been given already.
  std::filesystem::path manifest;
  bool has_new_record = false;
  bool has_nothing_due = false;  // If so, nothing was written.
};

// A request that is refused is no error of the job.
absl::StatusOr<JobSummary> RunJob(Client& client, const SignOptions& signing,
                                  const JobOptions& options);

}  // namespace rnsign::issue
