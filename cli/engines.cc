#include <absl/strings/str_format.h>
#include <nlohmann/json.hpp>

#include "cli/commands.h"

namespace rnsign::cli {
namespace {

absl::Status PrintEngines(bool json) {
  std::string table = absl::StrFormat("%-20s %s\n", "ENGINE", "AVAILABLE");
  auto list = nlohmann::ordered_json::array();
  for (const auto& [name, engine, gpu] : AllEngines()) {
    const std::string_view reason = engine.status().message();
    table += absl::StrFormat("%-20s %s%s\n", name, engine.ok() ? "yes" : "no: ", reason);
    list.push_back({{"name", name}, {"available", engine.ok()}, {"reason", reason}});
  }
  return Print(json ? list.dump(2) + "\n" : table);
}

}  // namespace

Action DefineEngines(CLI::App& command) {
  SetHelp(command, "List the engines, and why any cannot run here", "  rnsign engines --json");
  const auto* json = command.add_flag("--json", "Print JSON");
  return [=] { return PrintEngines(json->as<bool>()); };
}

}  // namespace rnsign::cli
