// How long certificates are valid.
#pragma once

#include <optional>

#include "pki/x509/times.h"

namespace rnsign::issue {

inline constexpr size_t kMaxDays = 36'500;
inline constexpr size_t kMaxHours = 24 * kMaxDays;

// What is not set is left to the one that this is laid over, and at last to a year from now.
struct Lifetime {
  bool has_end() const { return days != 0 || hours != 0 || not_after; }
  Lifetime Over(const Lifetime& other) const;

  // Without a fixed start, it starts a little before `now`, and not before `earliest`.
  absl::StatusOr<x509::Period> PeriodAt(absl::Time now, absl::Time earliest) const;

  std::optional<absl::Time> not_before;
  // At most one of the three is set.
  size_t days = 0, hours = 0;
  std::optional<absl::Time> not_after;
};

inline constexpr Lifetime kOneYear = {.days = 365};

}  // namespace rnsign::issue
