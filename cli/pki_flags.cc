#include "cli/pki_flags.h"

#include <iostream>

#include "cli/duration.h"
#include "core/log.h"
#include "pki/x509/certificate_file.h"

namespace rnsign::cli {

CLI::Validator NotEmpty() {
  return {[](const std::string& text) { return text.empty() ? "it is empty" : ""; }, ""};
}

CLI::Option* AddParsed(CLI::App& command, const char* flag, const char* type,
                       std::function<absl::Status(const std::string&)> read, const char* help) {
  const auto set = [flag, read = std::move(read)](const std::string& text) {
    if (const absl::Status status = read(text); !status.ok())
      throw CLI::ValidationError(flag, std::string(status.message()));
  };
  return command.add_option_function<std::string>(flag, set, help)->type_name(type);
}

CLI::Option* AddRepeated(CLI::App& command, const char* flag, const char* type,
                         std::vector<std::string>& target, const char* help) {
  const auto add = [&target](const std::string& text) {
    return target.emplace_back(text).empty() ? Invalid("it is empty") : absl::OkStatus();
  };
  return AddParsed(command, flag, type, add, help)->trigger_on_parse();
}

CLI::Option* AddPath(CLI::App& command, const char* flag, std::filesystem::path& target,
                     const char* help) {
  return AddOption(command, flag, "FILE", target, help)->check(NotEmpty());
}

CLI::Option* AddDatabase(CLI::App& command, std::filesystem::path& target) {
  return AddPath(command, "--db", target, "The record of certificates");
}

CLI::Option* AddDuration(CLI::App& command, const char* flag,
                         std::function<void(absl::Duration)> set, const char* help) {
  const auto read = [set = std::move(set)](const std::string& text) -> absl::Status {
    RNSIGN_ASSIGN(const std::chrono::seconds duration, ParseDuration(text));
    set(absl::FromChrono(duration));
    return duration.count() > 0 ? absl::OkStatus() : Invalid("it must be above zero");
  };
  return AddParsed(command, flag, "DURATION", read, help);
}

CLI::Option* AddTime(CLI::App& command, const char* flag, x509::DateMeans date_means,
                     std::optional<absl::Time>& target, const char* help) {
  const auto read = [date_means, &target](const std::string& text) -> absl::Status {
    RNSIGN_ASSIGN(target, x509::ParseTime(text, date_means));
    return absl::OkStatus();
  };
  return AddParsed(command, flag, "DATE", read, help);
}

void AddLifetimeFlags(CLI::App& command, issue::Lifetime& lifetime, const char* help_of_days) {
  auto* days = AddNumber(command, "--days", lifetime.days, 1, issue::kMaxDays, help_of_days);
  auto* hours =
      AddNumber(command, "--hours", lifetime.hours, 1, issue::kMaxHours, "In place of --days")
          ->excludes(days);
  AddTime(command, "--not-before", x509::DateMeans::kStartOfDay, lifetime.not_before,
          "Start then, as in 2030-01-31 or 2030-01-31T12:00:00Z");
  AddTime(command, "--not-after", x509::DateMeans::kEndOfDay, lifetime.not_after,
          "End then, or 'never'")
      ->excludes(days, hours);
}

absl::StatusOr<record::Id> IssuerIn(record::Database& database, const std::filesystem::path& file) {
  if (file.empty()) return 0;
  RNSIGN_ASSIGN(const x509::CaCertificates certificates, x509::LoadCaCertificates(file));
  RNSIGN_ASSIGN(const x509::CaCertificates own, x509::FootOf(certificates, file));
  return database.KnownIssuer(own.front()->fields.claims.subject);
}

void LogWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) Log(Severity::kWarning, warning);
}

void Conclude(std::string_view text) { std::cerr << text << '\n'; }

}  // namespace rnsign::cli
