// Moments on the wall clock, to the second.
#pragma once

#include <absl/time/time.h>

#include <chrono>
#include <string>

namespace rnsign {

using Date = std::chrono::sys_seconds;

inline Date DateOf(std::chrono::system_clock::time_point time) {
  return std::chrono::floor<std::chrono::seconds>(time);
}

inline Date DateNow() { return DateOf(std::chrono::system_clock::now()); }

inline Date FromUnixTime(int64_t seconds) { return Date(std::chrono::seconds(seconds)); }
inline int64_t UnixTime(Date date) { return date.time_since_epoch().count(); }

// As in 2030-01-31T23:59:59Z.
inline std::string TimeText(absl::Time time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

inline std::string TimeText(Date date) { return TimeText(absl::FromUnixSeconds(UnixTime(date))); }

}  // namespace rnsign
