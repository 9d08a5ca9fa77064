#include <absl/time/clock.h>

#include "cli/certificate_printer.h"
#include "cli/pki_flags.h"
#include "cli/progress.h"
#include "pki/import/import.h"
#include "pki/x509/serial.h"

namespace rnsign::cli {
namespace {

struct ListFlags {
  std::filesystem::path database, ca_certificate;
  record::Query query;
  std::vector<std::string> states;
  std::optional<absl::Duration> ending_within;
  Format format = Format::kTable;
};

absl::Status List(ListFlags flags) {
  const absl::Time now = x509::ToSecond(absl::Now());
  record::Query& query = flags.query;
  if (flags.ending_within)
    std::tie(query.ends_from, query.ends_until) = std::pair(now, now + *flags.ending_within);
  RNSIGN_ASSIGN(auto database, record::Database::Open(flags.database, record::IfMissing::kFail));
  RNSIGN_ASSIGN(query.issuer, IssuerIn(database, flags.ca_certificate));
  CertificatePrinter printer(database, flags.format, now);
  RNSIGN_TRY(ForEachCertificate(database, query, [&](const record::Found& found) {
    const std::string_view state = record::kStateNames.at(static_cast<size_t>(found.StateAt(now)));
    const bool is_wanted = flags.states.empty() || std::ranges::count(flags.states, state) > 0;
    return is_wanted ? printer.Add(found) : absl::OkStatus();
  }));
  if (printer.count() == 0) Conclude("No certificate matches.");
  return printer.Finish();
}

Action DefineList(CLI::App& command) {
  SetHelp(command, "Find certificates; each flag narrows the list",
          "  rnsign certs list --db ca.db --name sensor-007.example.com\n"
          "  rnsign certs list --db ca.db --state valid --ending-within 30d --json");
  const auto flags = std::make_shared<ListFlags>();
  record::Query& query = flags->query;
  AddDatabase(command, flags->database)->required();
  AddOption(command, "--name", "NAME", query.name, "A whole common name or alternative name")
      ->check(NotEmpty());
  AddOption(command, "--match", "PATTERN", query.pattern,
            "A name or the whole subject, with * and ? as wildcards")
      ->check(NotEmpty());
  const auto read_serial = [&query](const std::string& text) -> absl::Status {
    RNSIGN_ASSIGN(query.serial, x509::ParseSerial(text));
    return absl::OkStatus();
  };
  AddParsed(command, "--serial", "HEX", read_serial, "With or without colons");
  AddOption(command, "--state", "STATE", flags->states,
            "Any of valid, pending, expired, held and revoked, with commas between")
      ->delimiter(',')
      ->check(OneOf({record::kStateNames.begin(), record::kStateNames.end()}));
  auto* within = AddDuration(
      command, "--ending-within",
      [&within = flags->ending_within](absl::Duration time) { within = time; },
      "Ends between now and then, as in 30d");
  AddTime(command, "--ends-from", x509::DateMeans::kStartOfDay, query.ends_from,
          "Ends then or later")
      ->excludes(within);
  AddTime(command, "--ends-by", x509::DateMeans::kEndOfDay, query.ends_until,
          "Ends then or earlier")
      ->excludes(within);
  AddPath(command, "--ca-cert", flags->ca_certificate, "Was issued by this CA");
  AddPath(command, "--job", query.manifest,
          "Was issued by the job with this manifest, even a lost one");
  Format& format = flags->format;
  auto* json = command.add_flag_callback(
      "--json", [&format] { format = Format::kJsonLines; }, "Print JSON Lines");
  command
      .add_flag_callback(
          "--pem", [&format] { format = Format::kPem; }, "Print the certificates themselves")
      ->excludes(json);
  return [=] { return List(*flags); };
}

absl::Status RunImport(import::ImportOptions options) {
  Progress progress("certificates", 0);
  options.observer.warn = [&](std::string_view warning) { progress.Warn(warning); };
  options.observer.step = [&](const absl::Status& outcome, double fraction) {
    progress.SetFraction(fraction);
    progress.Step(outcome);
  };
  const absl::StatusOr<import::ImportCounts> counts = import::Import(options);
  progress.Erase();
  RNSIGN_TRY(counts.status());
  std::string text =
      absl::StrCat(counts->added, " imported, ", counts->known, " in the record already");
  for (const auto& [count, what] :
       {std::pair(counts->completed, "known until now only from an index"),
        {counts->revoked, "newly revoked"},
        {counts->roots, "noted as a root"}}) {
    if (count > 0) absl::StrAppend(&text, ", ", count, " ", what);
  }
  Conclude(text + "." + (counts->has_new_record ? " The record is new." : ""));
  return counts->failed == 0 ? absl::OkStatus() : Invalid(counts->failed, " could not be imported");
}

Action DefineImport(CLI::App& command) {
  SetHelp(command, "Add what was issued without the record; it is safe to repeat",
          "  rnsign certs import --db ca.db certs/ old.pem\n"
          "  rnsign certs import --db ca.db fleet.pem.manifest.jsonl\n"
          "  rnsign certs import --db ca.db --ca-cert ca.crt demoCA/index.txt demoCA/newcerts");
  const auto options = std::make_shared<import::ImportOptions>();
  AddOption(command, "FILE", "", options->inputs,
            "Certificates, folders of them, manifests, CRLs, or an index of openssl ca")
      ->required();
  AddDatabase(command, options->database)->required();
  AddPath(command, "--ca-cert", options->ca_certificate,
          "The CA of an index or a CRL; certificates are verified against it too");
  AddPath(command, "--output", options->output,
          "A manifest's output, if it is not the one beside it");
  return [=] { return RunImport(*options); };
}

}  // namespace

Action DefineCerts(CLI::App& command) {
  SetHelp(command, "List and import the certificates of a record",
          "  rnsign certs list --db ca.db --state revoked\n"
          "  rnsign certs import --db ca.db certs/");
  command.require_subcommand(1);
  CLI::App* list = command.add_subcommand("list");
  return [list, run_list = DefineList(*list),
          run_import = DefineImport(*command.add_subcommand("import"))] {
    return list->parsed() ? run_list() : run_import();
  };
}

}  // namespace rnsign::cli
