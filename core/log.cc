#include "core/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>

namespace rnsign {

spdlog::logger& Logger() {
  static const std::shared_ptr<spdlog::logger> logger = [] {
    if (auto registered = spdlog::get("rnsign")) return registered;
    auto created = spdlog::stderr_logger_mt("rnsign");
    created->set_pattern(kLogPattern, spdlog::pattern_time_type::utc);
    return created;
  }();
  return *logger;
}

void WriteLog(Severity severity, std::string_view message) {
  constexpr std::array kLevels = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  Logger().log(kLevels.at(static_cast<size_t>(severity)), message);
}

}  // namespace rnsign
