#include <absl/strings/str_format.h>
#include <unistd.h>

#include "cli/key_source.h"
#include "cli/pki_flags.h"
#include "cli/progress.h"
#include "cli/warning_filter.h"
#include "core/text.h"
#include "pki/issue/job.h"
#include "signer/platform.h"

namespace rnsign::cli {
namespace {

using issue::Outcome;

struct IssueFlags {
  issue::JobOptions job;
  std::string profile = "server-client";
  std::string profile_file;
  issue::Lifetime lifetime;
  issue::TableOptions table;
  issue::DueRule due;
};

void PrintSummary(const issue::JobOptions& job, const issue::JobSummary& summary, size_t warnings,
                  Seconds time) {
  const auto total = [&](Outcome outcome) {
    return summary.earlier[outcome] + summary.now[outcome];
  };
  std::string text =
      absl::StrFormat("%d %s, %d refused", total(Outcome::kIssued),
                      job.dry_run ? "would be issued" : "issued", total(Outcome::kRefused));
  if (total(Outcome::kSkipped) > 0)
    absl::StrAppend(&text, ", ", total(Outcome::kSkipped), " skipped");
  if (summary.earlier.total() > 0)
    absl::StrAppend(&text, "; ", summary.earlier.total(), " of these by an earlier run");
  if (summary.repeats > 0)
    absl::StrAppend(&text, "; ", summary.repeats, " for a request that was given before");
  if (warnings > 0)
    absl::StrAppend(&text, "; ", warnings, warnings == 1 ? " warning" : " warnings");
  absl::StrAppendFormat(&text, "; %.1f seconds.\n", time.count());
  absl::StrAppend(&text, job.dry_run
                             ? "Nothing was signed or written."
                             : absl::StrCat("Certificates: ", Quote(job.output.native()),
                                            ". Manifest: ", Quote(summary.manifest.native()), "."));
  if (summary.has_new_record)
    absl::StrAppend(&text, " The record ", Quote(job.database.native()), " is new.");
  Conclude(text);
}

absl::Status Issue(const KeySource& source, IssueFlags flags) {
  issue::JobOptions& job = flags.job;
  RNSIGN_ASSIGN(job.terms.profile, issue::FindProfile(flags.profile, flags.profile_file));
  issue::Profile& profile = job.terms.profile;
  profile.lifetime = flags.lifetime.Over(profile.lifetime);
  job.terms.keeps_lifetime =
      !job.database.empty() && !job.terms.old_ca_certificate.empty() && !flags.lifetime.has_end() &&
      (!job.terms.profile_was_chosen || (profile.keep_usage && !profile.states_end));
  job.threads =
      source.signer_options.threads != 0 ? source.signer_options.threads : AvailableCores();
  job.spot_check = !source.server.empty();

  Progress reading("rows read", 0), progress("requests", 0);
  flags.table.on_row = [&](double fraction) {
    reading.SetFraction(fraction);
    reading.Step(absl::OkStatus());
  };
  if (!flags.table.path.empty()) job.table = flags.table;
  WarningFilter warnings;
  job.warn = [&](std::string_view warning) {
    reading.Erase();
    progress.Warn(warning);
  };
  job.report = [&](const issue::Entry& entry) {
    reading.Erase();
    for (const std::string& warning : entry.warnings) {
      if (warnings.Admits(warning)) progress.Warn(absl::StrCat(entry.Place(), ": ", warning));
    }
    progress.SetFraction(entry.fraction_read);
    progress.Step(entry.outcome == Outcome::kRefused ? Invalid(entry.Place(), ": ", entry.reason)
                                                     : absl::OkStatus());
    return job.dry_run ? Print(entry.manifest_line) : absl::OkStatus();
  };
  const Time start = Clock().Now();
  return source.WithSigner([&](Client& client, const SignOptions& options) {
    const auto summary = issue::RunJob(client, options, job);
    reading.Erase();
    progress.Erase();
    RNSIGN_TRY(summary.status());
    if (summary->has_nothing_due) {
      Conclude("No certificate is due, so nothing was written.");
      return absl::OkStatus();
    }
    PrintSummary(job, *summary, warnings.count(), Clock().Now() - start);
    const size_t refused = summary->earlier[Outcome::kRefused] + summary->now[Outcome::kRefused];
    if (!job.due &&
        refused + summary->earlier[Outcome::kIssued] + summary->now[Outcome::kIssued] == 0)
      return Invalid("the inputs hold nothing to issue");
    if (refused == 0) return absl::OkStatus();
    return Invalid(
        refused, " of ", summary->earlier.total() + summary->now.total(), " requests were refused",
        summary->earlier[Outcome::kRefused] > 0 ? "; the manifest says which, and why" : "");
  });
}

CLI::Option* AddTableFlags(CLI::App& command, issue::TableOptions& options) {
  auto* table = AddOption(command, "--table", "FILE", options.path,
                          "CSV with a column csr or public_key, in place of CSR")
                    ->check(NotEmpty());
  const auto add = [&](const char* flag, auto& target, const char* help) {
    return AddOption(command, flag, "TEMPLATE", target, help)->check(NotEmpty())->needs(table);
  };
  add("--subject", options.templates.subject, "As in 'O=Example,CN={id}', where id is a column");
  AddRepeated(command, "--san", "TEMPLATE", options.templates.names,
              "As in 'DNS:{id}.example.com'; may be repeated")
      ->needs(table);
  add("--file-name", options.templates.file_name, "As in '{id}.crt'")->needs("--out-dir");
  return table;
}

void AddRenewalFlags(CLI::App& command, issue::JobOptions& job, issue::DueRule& due) {
  auto* renew = command.add_flag("--renew", "The inputs are certificates, to issue again")
                    ->excludes("--table");
  AddPath(command, "--old-ca-cert", job.terms.old_ca_certificate,
          "Their CA's certificate, and all above it (default with --db: --ca-cert)")
      ->needs(renew);
  auto* within =
      AddDuration(
          command, "--ending-within", [&due](absl::Duration time) { due.ending_within = time; },
          "Renew those of the record that end this soon, as in 30d")
          ->needs(renew, command.get_option("--db"))
          ->excludes("CSR", "--retry-refused");
  AddDuration(
      command, "--ended-within", [&due](absl::Duration time) { due.ended_within = time; },
      "Also those that expired this lately")
      ->needs(within);
  AddOption(command, "--match", "PATTERN", due.pattern,
            "Only those that `certs list --match` finds")
      ->check(NotEmpty())
      ->needs(within);
}

// What follows from several flags together.
void Complete(const CLI::App& command, IssueFlags& flags) {
  issue::JobOptions& job = flags.job;
  issue::TermsOptions& terms = job.terms;
  terms.profile_was_chosen = command.count("--profile") > 0;
  if (command.count("--ending-within") > 0) job.due = flags.due;
  job.folder = command.count("--out-dir") > 0;
  if (job.output.empty() && !job.dry_run) throw CLI::RequiredError("--out or --out-dir");
  if (command.count("--renew") > 0 && terms.old_ca_certificate.empty()) {
    if (job.database.empty()) throw CLI::RequiresError("--renew", "--old-ca-cert or --db");
    terms.old_ca_certificate = terms.ca_certificate;
  }
  if (const auto templates = issue::RowTemplates::Parse(flags.table.templates); !templates.ok())
    throw CLI::ValidationError(std::string(templates.status().message()));
  if (!job.inputs.empty() || !flags.table.path.empty() || job.due) return;
  if (isatty(STDIN_FILENO) != 0) throw CLI::RequiredError("CSR");
  job.inputs = {"-"};
}

}  // namespace

Action DefineIssue(CLI::App& command) {
  SetHelp(
      command, "Issue certificates in bulk; run it again to finish a job that was stopped",
      "  rnsign issue --key ca.key --ca-cert ca.crt --out fleet.pem requests/\n"
      "  rnsign issue --server 127.0.0.1:50051 --key ca --ca-cert ca.crt --out-dir certs *.csr\n"
      "  rnsign issue --key ca.key --ca-cert ca.crt --db ca.db --table devices.csv \\\n"
      "    --subject 'CN={id}' --san 'DNS:{id}.example.com' --out-dir certs --file-name "
      "'{id}.crt'\n"
      "  rnsign issue --key ca.key --ca-cert ca.crt --db ca.db --renew --ending-within 30d "
      "--out-dir new\n"
      "  rnsign issue --key new.key --ca-cert new.crt --renew --old-ca-cert old.crt --out "
      "new.pem old.pem");
  const auto source = std::make_shared<KeySource>();
  const auto flags = std::make_shared<IssueFlags>();
  source->AddSignerFlags(command);
  issue::JobOptions& job = flags->job;
  const auto add_path = [&](const char* flag, auto& target, const char* help) {
    return AddOption(command, flag, "FILE", target, help);
  };
  AddOption(command, "CSR", "", job.inputs, "Files, folders, or - for standard input");
  add_path("--ca-cert", job.terms.ca_certificate, "The CA's certificate, and any above it")
      ->required();
  auto* out = add_path("--out", job.output, "Write all certificates here, in order");
  add_path("--out-dir", job.output, "Write a file for each")->type_name("DIR")->excludes(out);
  add_path("--manifest", job.manifest, "Default: the output's name with .manifest.jsonl");
  command.add_flag("--chain", job.chain, "Follow each certificate with the CA's chain");
  AddOption(command, "--profile", "NAME", flags->profile,
            "server, client, server-client, ocsp-responder, ca, or one of the file's")
      ->capture_default_str();
  add_path("--profile-file", flags->profile_file, "More profiles, in TOML")->needs("--profile");
  AddLifetimeFlags(command, flags->lifetime, "Default: the profile's, which is 365 unless it says");
  AddDatabase(command, job.database);
  AddTableFlags(command, flags->table)->excludes("CSR");
  command.add_flag("--retry-refused", job.retry_refused,
                   "Add corrected requests to the output of an earlier run");
  command.add_flag("--dry-run", job.dry_run, "Print what would happen; sign and write nothing");
  AddRenewalFlags(command, job, flags->due);
  command.parse_complete_callback([&command, &flags = *flags] { Complete(command, flags); });
  return [=] { return Issue(*source, *flags); };
}

}  // namespace rnsign::cli
