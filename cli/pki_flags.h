// The flags that the commands for certificates share. A value that cannot be read is wrong usage.
#pragma once

#include "cli/commands.h"
#include "pki/issue/lifetime.h"
#include "pki/record/database.h"

namespace rnsign::cli {

// Refuses an empty value, which a script's unset variable would make of it.
CLI::Validator NotEmpty();

// `read` takes the value, or says what is wrong with it.
CLI::Option* AddParsed(CLI::App& command, const char* flag, const char* type,
                       std::function<absl::Status(const std::string&)> read, const char* help);
// A flag that may be repeated. CLI11's own lists would take a value such as "[a,b]" for two.
CLI::Option* AddRepeated(CLI::App& command, const char* flag, const char* type,
                         std::vector<std::string>& target, const char* help);
CLI::Option* AddPath(CLI::App& command, const char* flag, std::filesystem::path& target,
                     const char* help);
CLI::Option* AddDatabase(CLI::App& command, std::filesystem::path& target);
// Above zero.
CLI::Option* AddDuration(CLI::App& command, const char* flag,
                         std::function<void(absl::Duration)> set, const char* help);
CLI::Option* AddTime(CLI::App& command, const char* flag, x509::DateMeans date_means,
                     std::optional<absl::Time>& target, const char* help);
void AddLifetimeFlags(CLI::App& command, issue::Lifetime& lifetime, const char* help_of_days);

// The record's id of the one CA at the foot of that file's chain. 0 if no file is given.
absl::StatusOr<record::Id> IssuerIn(record::Database& database, const std::filesystem::path& file);

void LogWarnings(const std::vector<std::string>& warnings);
// Prints a command's last words to standard error.
void Conclude(std::string_view text);

}  // namespace rnsign::cli
