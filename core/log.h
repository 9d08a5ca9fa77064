// The library's log: the spdlog logger named "rnsign". Register one of that name first to redirect
// it; otherwise it goes to standard error.
#pragma once

#include <absl/strings/str_cat.h>

#include <cstdint>
#include <string_view>

namespace spdlog {
class logger;
}

namespace rnsign {

enum class Severity : uint8_t { kInfo, kWarning, kError };

inline constexpr const char* kLogPattern = "%Y-%m-%dT%H:%M:%S.%eZ %l: %v";  // In UTC.

spdlog::logger& Logger();
void WriteLog(Severity severity, std::string_view message);

// Users' text must go through `Quote`.
template <class... Parts>
void Log(Severity severity, const Parts&... parts) {
  WriteLog(severity, absl::StrCat(parts...));
}

}  // namespace rnsign
