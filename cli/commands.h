// The commands of rnsign. Each has a file, which holds its flags.
#pragma once

#include "core/file.h"
#include "program/flags.h"

namespace rnsign::cli {

// Runs a command, once the flags have been parsed.
using Action = std::function<absl::Status()>;

// Each describes its command and adds its flags.
Action DefineSign(CLI::App& command);
Action DefineVerify(CLI::App& command);
Action DefineJwt(CLI::App& command);
Action DefineIssue(CLI::App& command);
Action DefineCa(CLI::App& command);
Action DefineCerts(CLI::App& command);
Action DefineRevoke(CLI::App& command);
Action DefineCrl(CLI::App& command);
Action DefineOcsp(CLI::App& command);
Action DefineAgent(CLI::App& command);
Action DefineKeygen(CLI::App& command);
Action DefineRotate(CLI::App& command);
Action DefineRetire(CLI::App& command);
Action DefinePubkey(CLI::App& command);
Action DefineKeys(CLI::App& command);
Action DefineEngines(CLI::App& command);
Action DefineCompletions(CLI::App& command);

inline void SetHelp(CLI::App& command, const char* summary, const std::string& examples) {
  command.description(summary)->footer("Examples:\n" + examples);
}

inline absl::Status Print(std::string_view text) {
  return File::StandardOutput().Write(AsBytes(text));
}

}  // namespace rnsign::cli
