// Turns any number of requests into certificates, each exactly once however often it is stopped.
#pragma once

#include "client/client.h"
#include "pki/issue/ledger.h"

namespace rnsign::issue {

struct JobOptions {
  std::vector<std::string> inputs;
  std::filesystem::path ca_certificate;
  std::filesystem::path old_ca_certificate;  // If given, the inputs are certificates to renew.
  Profile profile;

  std::filesystem::path output;    // A dry run needs none.
  std::filesystem::path manifest;  // By default, beside the output.
  bool folder = false;
  bool chain = false;
  bool dry_run = false;

  size_t threads = 1;      // For validating requests.
  bool spot_check = true;  // Verify one signature of each batch. A signer in this process has.

  // Called for each entry that this run deals with: in order, one at a time, on any thread.
  std::function<absl::Status(const Entry&)> report = [](const Entry&) { return absl::OkStatus(); };
};

struct JobSummary {
  Tally earlier, now;  // By earlier runs, and by this one.
  std::filesystem::path manifest;
};

// A request that is refused is no error of the job.
absl::StatusOr<JobSummary> RunJob(Client& client, const SignOptions& signing,
                                  const JobOptions& options);

}  // namespace rnsign::issue
