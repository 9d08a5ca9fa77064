#include <absl/strings/str_format.h>

#include <iostream>

#include "cli/commands.h"
#include "cli/progress.h"
#include "core/log.h"
#include "signer/platform.h"

namespace rnsign::cli {
namespace {

using issue::Outcome;

// A fleet's requests tend to share a quirk, and the manifest has them all.
constexpr size_t kMaxWarningsShown = 20;

std::string Place(const issue::Entry& entry) {
  return absl::StrCat(entry.source == "-" ? "standard input" : Quote(entry.source), " #",
                      entry.position, " (line ", entry.line, ")");
}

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
  if (warnings > 0)
    absl::StrAppend(&text, "; ", warnings, warnings == 1 ? " warning" : " warnings");
  absl::StrAppendFormat(&text, "; %.1f seconds.\n", time.count());
  absl::StrAppend(&text, job.dry_run
                             ? "Nothing was signed or written."
                             : absl::StrCat("Certificates: ", Quote(job.output.native()),
                                            ". Manifest: ", Quote(summary.manifest.native()), "."));
  std::cerr << text << '\n';
}

}  // namespace

absl::Status Issue(const KeySource& source, IssueFlags flags) {
  issue::JobOptions& job = flags.job;
  RNSIGN_ASSIGN(job.profile, issue::FindProfile(flags.profile, flags.profile_file));
  if (flags.days != 0) job.profile.days = flags.days;
  job.threads = source.signer.threads != 0 ? source.signer.threads : AvailableCores();
  job.spot_check = !source.server.empty();

  Progress progress("requests", 0);
  size_t warnings = 0;
  job.report = [&](const issue::Entry& entry) {
    for (const std::string& warning : entry.warnings) {
      if (++warnings <= kMaxWarningsShown) progress.Warn(absl::StrCat(Place(entry), ": ", warning));
    }
    progress.SetFraction(entry.fraction_read);
    entry.outcome == Outcome::kRefused ? progress.Failed(Invalid(Place(entry), ": ", entry.reason))
                                       : progress.Succeeded();
    return job.dry_run ? Print(entry.manifest_line) : absl::OkStatus();
  };
  const Time start = Clock().Now();
  return WithSigner(source, [&](Client& client, const SignOptions& options) {
    const auto summary = issue::RunJob(client, options, job);
    progress.Erase();
    RNSIGN_TRY(summary.status());
    PrintSummary(job, *summary, warnings, Clock().Now() - start);
    const size_t refused = summary->earlier[Outcome::kRefused] + summary->now[Outcome::kRefused];
    if (refused == 0) return absl::OkStatus();
    return Invalid(refused, " of ", summary->earlier.total() + summary->now.total(),
                   " requests were refused");
  });
}

}  // namespace rnsign::cli
