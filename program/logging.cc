#include "program/logging.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>
#include <fcntl.h>
#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <unistd.h>

#include <atomic>

#include "core/json.h"
#include "core/text.h"
#include "program/queued_log.h"

namespace rnsign {
namespace {

class JsonMessage final : public spdlog::custom_flag_formatter {
  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& out) override {
    out.append(ToJsonText(nlohmann::json(std::string(entry.payload.begin(), entry.payload.end()))));
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMessage>();
  }
};

class LibrarySink final : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() < absl::LogSeverity::kWarning) return;
    const bool is_fatal = entry.log_severity() == absl::LogSeverity::kFatal;
    if (!is_fatal && !MayLog(entry.timestamp())) return;
    Log(is_fatal ? Severity::kError : Severity::kInfo, "gRPC: ", Quote(entry.text_message()));
    if (is_fatal) FlushQueuedLog();
  }

  bool MayLog(absl::Time now) {
    const int64_t second = absl::ToUnixSeconds(now);
    return last_second_.exchange(second) != second;
  }

  std::atomic<int64_t> last_second_ = 0;
};

}  // namespace

void ReserveStandardStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // `open` gives the lowest free number.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void UseTerseLog(std::string_view program, bool verbose) {
  Logger().set_pattern(absl::StrCat(program, ": %l: %v"));
  Logger().set_level(verbose ? spdlog::level::info : spdlog::level::warn);
}

void UseJsonLog() {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<JsonMessage>('*').set_pattern(
      R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%*})");
  Logger().set_formatter(std::move(formatter));
}

void AdoptLibraryLogs() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  absl::AddLogSink(new LibrarySink);
}

}  // namespace rnsign
