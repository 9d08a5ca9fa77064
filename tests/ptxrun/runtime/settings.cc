#include "tests/ptxrun/runtime/settings.h"

#include <charconv>
#include <cstdlib>
#include <map>
#include <sstream>

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {
namespace {

std::string Setting(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value && *value ? value : otherwise;
}

std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

int NumberAtLeast(int least, const std::string& text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0' || value < least) {
    Unsupported(Cat("setting '", text, "': write a whole number from ", least, " up"));
  }
  return value;
}

Failure ParseFailure(const std::string& text) {
  const std::map<std::string, Operation> operations = {{"launch", Operation::kLaunch},
                                                       {"allocate", Operation::kAllocate},
                                                       {"free", Operation::kFree}};
  const bool repeats = text.ends_with('+');
  const std::vector<std::string> parts = Split(text.substr(0, text.size() - repeats), ':');
  if (parts.size() != 3 || !operations.contains(parts[0])) {
    Unsupported(Cat("failure '", text, "': write launch, allocate or free, then :GPU:NUMBER"));
  }
  return {operations.at(parts[0]), NumberAtLeast(0, parts[1]),
          static_cast<uint64_t>(NumberAtLeast(1, parts[2])), repeats};
}

}  // namespace

Settings Settings::FromEnvironment() {
  const auto programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  Settings settings{
      .cards = Split(Setting("PTXRUN_GPUS", "H100"), ','),
      .processors = NumberAtLeast(1, Setting("PTXRUN_PROCESSORS", "1")),
      .code = Setting("PTXRUN_CODE", programs.parent_path() / "code"),
      .fail_when = Setting("PTXRUN_FAIL_WHEN"),
      .start_time = std::chrono::seconds(NumberAtLeast(0, Setting("PTXRUN_START_SECONDS", "0"))),
      .trace = Setting("PTXRUN_TRACE"),
      .count = !Setting("PTXRUN_COUNT").empty()};
  std::erase(settings.cards, "none");
  for (const std::string& failure : Split(Setting("PTXRUN_FAIL"), ',')) {
    settings.failures.push_back(ParseFailure(failure));
  }
  return settings;
}

}  // namespace ptxrun
