#include "tests/ptxrun/runtime/trace.h"

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {

Trace::Trace(const std::filesystem::path& path) {
  if (path.empty()) return;
  file_.open(path, std::ios::app);
  if (!file_) Unsupported(Cat("trace file ", path, ": it cannot be written"));
}

void Trace::Write(std::string_view call, int gpu, std::initializer_list<Field> fields) {
  if (!file_.is_open()) return;
  file_ << R"({"call": ")" << call << R"(", "gpu": )" << gpu;
  for (const auto& [name, value] : fields) {
    file_ << ", \"" << name << "\": ";
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      file_ << '"' << *text << '"';
    } else {
      file_ << std::get<uint64_t>(value);
    }
  }
  file_ << "}\n" << std::flush;
}

}  // namespace ptxrun
