// Shell completions, made from a program's own flags.
#pragma once

#include "program/flags.h"

namespace rnsign {

inline CLI::Validator ShellName() { return OneOf({"bash", "zsh", "fish"}); }
std::string Completions(const CLI::App& app, std::string_view shell);
// For a program where a subcommand would not fit.
void AddCompletionsFlag(CLI::App& app);

}  // namespace rnsign
