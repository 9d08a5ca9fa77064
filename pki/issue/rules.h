// A job keeps the rules that it began with, so that all its certificates are of one make, and so
// that those it wrote but did not record are recognised.
#pragma once

#include <absl/strings/str_join.h>

#include <span>
#include <string>
#include <vector>

#include "core/status.h"

namespace rnsign::issue {

// The numbers are those of a manifest's header. A header without one has the first rules.
enum class Rules : uint8_t { kFirst = 1, kCurrent = 2 };

// The first items of a list, for a message.
inline std::string JoinSome(std::span<const std::string> items) {
  constexpr size_t kMost = 16;
  if (items.size() <= kMost) return absl::StrJoin(items, " and ");
  return absl::StrCat(JoinSome(items.first(kMost)), " and ", items.size() - kMost, " more");
}

// Gathers the warnings about a job, or about one request.
struct Findings {
  template <class... Parts>
  void Warn(const Parts&... parts) const {
    // So many fit in a line of the manifest.
    constexpr size_t kMost = 32;
    if (warnings.size() < kMost) warnings.push_back(absl::StrCat(parts...));
    if (warnings.size() == kMost) warnings.emplace_back("it may have more to warn of");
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
