// The command-line flags that rnsignd, rnsign and rnsign-bench have in common.
#pragma once

#include <CLI/CLI.hpp>

#include "program/signer_settings.h"

namespace rnsign {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

void AddEngineFlags(CLI::App& app, SignerOptions& options);
void AddAlgorithmFlag(CLI::App& app, Algorithm& target);
void AddKeyFileFlags(CLI::App& app, KeyFileSettings& settings);

// Gives the exit status if the program should stop here: after --help, or after wrong usage.
std::optional<int> ParseFlags(CLI::App& app, int argc, char** argv);

}  // namespace rnsign
