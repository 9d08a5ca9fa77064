#include "tests/ptxrun/interpreter/report.h"

#include <cstdio>
#include <cstdlib>
#include <set>

namespace ptxrun {

void Report(const char* severity, const std::string& message) {
  std::fprintf(stderr, "ptxrun: %s: %s\n", severity, message.c_str());
}

void Unsupported(const std::string& what) {
  Report("error", "unsupported " + what);
  std::_Exit(3);
}

void ReportUnwritten(const std::string& what, const std::string& place) {
  static auto& seen = *new std::set<std::string>;
  const std::string message = "read of never-written " + what;
  if (!std::getenv("PTXRUN_LENIENT")) Fail(Fault::kUndefined, message);
  if (seen.insert(place).second) Report("warning", message + "; " + place);
}

}  // namespace ptxrun
