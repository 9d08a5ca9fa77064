// Reads the certificates that a job wrote, and holds them to its manifest.
#pragma once

#include <absl/functional/function_ref.h>

#include <filesystem>

#include "pki/record/summary.h"

namespace rnsign::import {

struct JobCertificate {
  absl::StatusOr<record::Summary> summary;
  std::string place;
  double fraction_read = 0;
  // False for what else the output has: a job that was stopped has written more than it listed.
  bool is_listed = true;
  std::string renews;  // A serial.
  size_t index = 0;    // Of its request or, if it is not listed, of the first that is not.
};

// `output` may be empty, for the one beside the manifest. `ours` are passed over. Gives whether the
// manifest says that the job reached the end of its inputs.
absl::StatusOr<bool> ReadJobOutput(const std::filesystem::path& manifest,
                                   std::filesystem::path output,
                                   const std::vector<std::filesystem::path>& ours,
                                   absl::FunctionRef<absl::Status(JobCertificate)> visit);

}  // namespace rnsign::import
