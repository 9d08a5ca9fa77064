// The times of certificates, as people write them.
#pragma once

#include <absl/time/time.h>

#include "core/status.h"

namespace rnsign::x509 {

// 99991231235959Z, which stands for no end (RFC 5280, section 4.1.2.5).
inline constexpr absl::Time kNoEnd = absl::FromUnixSeconds(253'402'300'799);

// Both ends are inclusive.
struct Period {
  absl::Time not_before, not_after;
};

// Which second a date alone stands for, in UTC.
enum class DateMeans : uint8_t { kStartOfDay, kEndOfDay };

// Reads 2030-01-31, 2030-01-31T12:00:00Z with any offset, or 20300131120000Z. An end may be
// "never".
absl::StatusOr<absl::Time> ParseTime(std::string_view text, DateMeans date_means);

inline absl::Time ToSecond(absl::Time time) {
  return absl::FromUnixSeconds(absl::ToUnixSeconds(time));
}

}  // namespace rnsign::x509
