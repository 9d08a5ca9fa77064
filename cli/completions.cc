#include "program/completions.h"

#include "cli/commands.h"

namespace rnsign::cli {

Action DefineCompletions(CLI::App& command) {
  SetHelp(command, "Print a script that completes commands and flags",
          "  source <(rnsign completions bash)");
  auto* shell = command.add_option("SHELL", "bash, zsh or fish");
  shell->check(ShellName())->required()->type_name("");
  return [shell, app = command.get_parent()] {
    return Print(Completions(*app, shell->as<std::string>()));
  };
}

}  // namespace rnsign::cli
