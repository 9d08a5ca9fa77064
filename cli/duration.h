// Lengths of time as people write them: a whole number, and s, m, h or d.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <array>
#include <chrono>

#include "core/status.h"
#include "core/text.h"

namespace rnsign::cli {

inline constexpr std::array<std::pair<char, int64_t>, 4> kSecondsOfUnit = {
    {{'d', 86'400}, {'h', 3600}, {'m', 60}, {'s', 1}}};

inline absl::StatusOr<std::chrono::seconds> ParseDuration(std::string_view text) {
  constexpr std::chrono::days kLongest(3650);
  if (text == "0") return std::chrono::seconds(0);
  for (const auto& [unit, seconds] : kSecondsOfUnit) {
    if (text.size() < 2 || text.back() != unit) continue;
    const std::string_view digits = text.substr(0, text.size() - 1);
    if (!std::ranges::all_of(digits, absl::ascii_isdigit)) break;
    uint32_t count = 0;
    if (absl::SimpleAtoi(digits, &count) && std::chrono::seconds(count * seconds) <= kLongest)
      return std::chrono::seconds(count * seconds);
    return Invalid(Quote(text), " is longer than the limit of ", kLongest.count(), "d");
  }
  return Invalid(Quote(text),
                 " is not a whole number followed by s, m, h or d, such as 90m or 24h");
}

// In the largest unit that is exact.
inline std::string DurationText(std::chrono::seconds duration) {
  for (const auto& [unit, seconds] : kSecondsOfUnit) {
    if (duration.count() != 0 && duration.count() % seconds == 0)
      return absl::StrCat(duration.count() / seconds) + unit;
  }
  return "0s";
}

}  // namespace rnsign::cli
