#include "tests/ptxrun/runtime/code.h"

#include <fstream>

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {
namespace {

// sm_90a runs on that architecture alone, and sm_100f on its family.
bool Fits(int version, char suffix, int capability) {
  if (suffix == 'a') return version == capability;
  return version <= capability && (suffix != 'f' || version / 10 == capability / 10);
}

}  // namespace

Code Code::For(const Card& card, const std::filesystem::path& folder) {
  if (!is_directory(folder)) Unsupported(Cat("or missing folder of PTX ", folder));
  Code code;
  std::filesystem::path chosen;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with("sm_")) continue;
    const int version = std::stoi(name.substr(3));
    if (version > code.version && Fits(version, name.back(), card.capability)) {
      code.version = version;
      chosen = entry;
    }
  }
  if (chosen.empty()) return code;
  for (const auto& entry : std::filesystem::directory_iterator(chosen)) {
    if (entry.path().extension() == ".ptx") code.ptx_files.push_back(entry.path());
  }
  std::ifstream usage(chosen / "registers");
  for (std::string kernel; usage >> kernel;) usage >> code.registers[kernel];
  return code;
}

}  // namespace ptxrun
