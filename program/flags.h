// The command-line flags that rnsignd, rnsign and rnsign-bench have in common.
#pragma once

#include <CLI/CLI.hpp>

#include "program/key_settings.h"
#include "program/signer_settings.h"

namespace rnsign {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// `type` stands for the value in the help.
template <class Target>
CLI::Option* AddOption(CLI::App& app, const char* flag, const char* type, Target& target,
                       const std::string& help) {
  return app.add_option(flag, target, help)->type_name(type);
}

template <class Target, class Bound>
CLI::Option* AddNumber(CLI::App& app, const char* flag, Target& target,
                       std::type_identity_t<Bound> least, Bound most, const char* help) {
  return AddOption(app, flag, "N", target, help)->check(CLI::Range(least, most).description(""));
}

CLI::Validator OneOf(const std::vector<std::string>& choices);
void SetVersionAndFooter(CLI::App& app, const std::string& footer);
void AddEngineFlags(CLI::App& app, SignerOptions& options);
void AddAlgorithmFlag(CLI::App& app, Algorithm& target);
void AddKeyFileFlags(CLI::App& app, KeyFileSettings& settings);

// Gives the exit status if the program should stop here: after --help, or after wrong usage.
std::optional<int> ParseFlags(CLI::App& app, int argc, char** argv);
// Logs an error.
int ExitStatus(const absl::Status& status);

}  // namespace rnsign
