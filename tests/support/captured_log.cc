#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>

#include "core/log.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {

struct CapturedLog::Lines {
  spdlog::sinks::ringbuffer_sink_mt sink{1000};
};

CapturedLog::CapturedLog() : lines_(std::make_shared<Lines>()) {
  Log(Severity::kInfo, "capturing the log");  // The logger is made at first use.
  spdlog::get("rnsign")->sinks().emplace_back(lines_, &lines_->sink);
}

CapturedLog::~CapturedLog() { spdlog::get("rnsign")->sinks().pop_back(); }

std::string CapturedLog::text() const {
  std::string text;
  for (const std::string& line : lines_->sink.last_formatted()) text += line;
  return text;
}

}  // namespace rnsign::testing
