// The library's log: the spdlog logger named "rnsign". Register one of that name first to redirect
// it; otherwise it goes to standard error.
#pragma once

#include <absl/strings/str_cat.h>

#include <cstdint>
#include <string_view>

namespace rnsign {

enum class Severity : uint8_t { kInfo, kWarning, kError };

void WriteLog(Severity severity, std::string_view message);

// Users' text must go through `Quote`.
template <class... Parts>
void Log(Severity severity, const Parts&... parts) {
  WriteLog(severity, absl::StrCat(parts...));
}

// For command-line tools: warnings and errors only unless `verbose`, and no time stamps.
void UseTerseLog(std::string_view program, bool verbose);
// An object a line, with `time`, `level` and `message`.
void UseJsonLog();

// Makes gRPC's and Protobuf's warnings and errors lines of this log, as information: any peer can
// cause them. Call it once, from `main`.
void AdoptLibraryLogs();

}  // namespace rnsign
