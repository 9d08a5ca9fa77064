#include "program/completions.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include <iostream>

namespace rnsign {
namespace {

std::vector<const CLI::App*> CommandsOf(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* command) { return !command->get_group().empty(); });
}

std::vector<const CLI::Option*> FlagsOf(const CLI::App& command) {
  return command.get_options(
      [](const CLI::Option* option) { return !option->get_lnames().empty(); });
}

// Empty where the value is a file, or anything.
std::string ChoicesOf(std::string_view flag) {
  if (flag.ends_with("engine")) return absl::StrJoin(EngineChoices(), " ");
  if (flag != "alg") return "";
  return absl::StrJoin(kAlgorithms, " ",
                       [](std::string* out, const AlgorithmInfo& info) { out->append(info.name); });
}

std::string FlagWords(const CLI::App& command) {
  std::string words;
  for (const CLI::Option* flag : FlagsOf(command))
    absl::StrAppend(&words, " --", flag->get_lnames().front());
  return words;
}

std::string ForBash(const CLI::App& app) {
  std::string names, cases, inner_cases;
  for (const CLI::App* command : CommandsOf(app)) {
    absl::StrAppend(&names, " ", command->get_name());
    absl::StrAppend(&cases, "    ", command->get_name(), ") words='", FlagWords(*command),
                    "' ;;\n");
    std::string inner_names;
    for (const CLI::App* inner : CommandsOf(*command)) {
      absl::StrAppend(&inner_names, " ", inner->get_name());
      absl::StrAppend(&inner_cases, "    ", command->get_name(), "/", inner->get_name(),
                      "/-*) words='", FlagWords(*inner), "' ;;\n");
    }
    if (!inner_names.empty()) {
      absl::StrAppend(&inner_cases, "    ", command->get_name(),
                      "/*) [[ $COMP_CWORD == 2 ]] && words=\"$words", inner_names, "\" ;;\n");
    }
  }
  return absl::Substitute(R"(_complete_$0() {
  local word=$${COMP_WORDS[COMP_CWORD]} words
  case $${COMP_WORDS[1]} in
$1    *) words='$2' ;;
  esac
  [[ $$word == -* ]] || words=
  [[ $$COMP_CWORD == 1 ]] && words="$$words$3"
  case $${COMP_WORDS[1]}/$${COMP_WORDS[2]:-}/$$word in
$6  esac
  case $${COMP_WORDS[COMP_CWORD - 1]} in
    --*engine) words='$4' ;;
    --alg) words='$5' ;;
  esac
  COMPREPLY=($$(compgen -W "$$words" -- "$$word"))
}
complete -o default -F _complete_$0 $0
)",
                          app.get_name(), cases, FlagWords(app), names, ChoicesOf("engine"),
                          ChoicesOf("alg"), inner_cases);
}

std::string ForFish(const CLI::App& app) {
  std::string script;
  const auto add = [&](const std::string& condition, const std::string& what,
                       const std::string& help) {
    absl::StrAppend(&script, "complete -c ", app.get_name(), condition, what, " -d '",
                    absl::StrReplaceAll(help, {{"'", "\\'"}}), "'\n");
  };
  const auto add_flags = [&](const std::string& condition, const CLI::App& command) {
    for (const CLI::Option* flag : FlagsOf(command)) {
      const std::string& name = flag->get_lnames().front();
      std::string value = flag->get_expected_min() > 0 ? " -r" : "";
      if (const std::string choices = ChoicesOf(name); !choices.empty())
        value = " -x -a '" + choices + "'";
      add(condition, absl::StrCat(" -l ", name, value), flag->get_description());
    }
  };
  add_flags(CommandsOf(app).empty() ? "" : " -n __fish_use_subcommand", app);
  for (const CLI::App* command : CommandsOf(app)) {
    add(" -n __fish_use_subcommand", " -f -a " + command->get_name(), command->get_description());
    const std::string after = " -n '__fish_seen_subcommand_from " + command->get_name();
    add_flags(after + "'", *command);
    for (const CLI::App* inner : CommandsOf(*command)) {
      const std::string seen = "__fish_seen_subcommand_from " + inner->get_name() + "'";
      add(absl::StrCat(after, "; and not ", seen), " -f -a " + inner->get_name(),
          inner->get_description());
      add_flags(absl::StrCat(after, "; and ", seen), *inner);
    }
  }
  return script;
}

}  // namespace

std::string Completions(const CLI::App& app, std::string_view shell) {
  if (shell == "fish") return ForFish(app);
  return (shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") + ForBash(app);
}

void AddCompletionsFlag(CLI::App& app) {
  const auto print = [&app](const std::string& shell) {
    std::cout << Completions(app, shell);
    throw CLI::Success();
  };
  app.add_option_function<std::string>("--completions", print,
                                       "Print a script for bash, zsh or fish")
      ->check(ShellName())
      ->trigger_on_parse()
      ->type_name("SHELL");
}

}  // namespace rnsign
