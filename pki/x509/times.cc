#include "pki/x509/times.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "core/text.h"

namespace rnsign::x509 {

absl::StatusOr<absl::Time> ParseTime(std::string_view text, DateMeans date_means) {
  const bool is_end = date_means == DateMeans::kEndOfDay;
  if (is_end && absl::EqualsIgnoreCase(text, "never")) return kNoEnd;
  absl::Time time;
  // The parser would take fields of one digit, and so misread a time that is cut short.
  const auto reads = [&](const char* format, size_t least) {
    return text.size() >= least && absl::ascii_isdigit(text[0]) &&
           absl::ParseTime(format, text, &time, nullptr);
  };
  if (reads("%E4Y-%m-%d", 10)) {
    if (is_end) time += absl::Hours(24) - absl::Seconds(1);
  } else if (!reads("%E4Y-%m-%d%ET%H:%M:%E*S%Ez", 20) && !reads("%E4Y-%m-%d %H:%M:%E*S%Ez", 20) &&
             !reads("%E4Y%m%d%H%M%SZ", 15)) {
    return Invalid(Quote(text), " is not a date such as 2030-01-31, ", is_end ? "'never', " : "",
                   "or a time with its zone such as 2030-01-31T12:00:00Z");
  }
  if (time < absl::UnixEpoch() || time > kNoEnd)
    return Invalid(Quote(text), " is not in the years 1970 to 9999");
  return ToSecond(time);
}

}  // namespace rnsign::x509
