// A job keeps the rules that it began with, so that all its certificates are of one make, and so
// that those it wrote but did not record are recognised.
#pragma once

#include <string>
#include <vector>

#include "core/status.h"

namespace rnsign::issue {

// The numbers are those of a manifest's header. A header without one has the first rules.
enum class Rules : uint8_t { kFirst = 1, kCurrent = 2 };

// Gathers the warnings about a job, or about one request.
struct Findings {
  template <class... Parts>
  void Warn(const Parts&... parts) const {
    warnings.push_back(absl::StrCat(parts...));
  }

  // For a fault that the first rules let through. Under them it is only a warning.
  absl::Status Object(const absl::Status& fault) const {
    if (fault.ok() || rules == Rules::kCurrent) return fault;
    Warn("a new job would refuse this: ", fault.message());
    return absl::OkStatus();
  }

  Rules rules;
  std::vector<std::string>& warnings;
};

}  // namespace rnsign::issue
