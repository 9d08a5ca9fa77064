#include "core/log.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <atomic>

#include "core/json.h"
#include "core/text.h"

namespace rnsign {
namespace {

spdlog::logger& Logger() {
  static const std::shared_ptr<spdlog::logger> logger = [] {
    if (auto registered = spdlog::get("rnsign")) return registered;
    auto created = spdlog::stderr_logger_mt("rnsign");
    created->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    return created;
  }();
  return *logger;
}

std::atomic<bool> log_is_json = false;

class LibrarySink final : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() < absl::LogSeverity::kWarning) return;
    Log(entry.log_severity() == absl::LogSeverity::kFatal ? Severity::kError : Severity::kInfo,
        "gRPC: ", Quote(entry.text_message()));
  }
};

}  // namespace

void WriteLog(Severity severity, std::string_view message) {
  constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  Logger().log(kLevels.at(static_cast<size_t>(severity)),
               log_is_json ? ToJsonText(nlohmann::json(message)) : message);
}

void UseTerseLog(std::string_view program, bool verbose) {
  Logger().set_pattern(absl::StrCat(program, ": %l: %v"));
  Logger().set_level(verbose ? spdlog::level::info : spdlog::level::warn);
}

void UseJsonLog() {
  Logger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})",
                       spdlog::pattern_time_type::utc);
  log_is_json = true;
}

void AdoptLibraryLogs() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  absl::AddLogSink(new LibrarySink);
}

}  // namespace rnsign
