#include "pki/issue/job.h"

#include <absl/time/clock.h>

#include "client/same_key.h"
#include "core/keys/key_file.h"
#include "pki/issue/stages.h"

namespace rnsign::issue {
namespace {

namespace fs = std::filesystem;

fs::path ManifestPath(const JobOptions& options) {
  if (!options.manifest.empty() || options.output.empty()) return options.manifest;
  fs::path output = options.output.lexically_normal();
  if (std::error_code ignored; output == "." || output.filename() == "..")
    output = fs::weakly_canonical(output, ignored);
  if (!output.has_filename()) output = output.parent_path();
  return output += ".manifest.jsonl";
}

absl::StatusOr<Sources> OpenSources(const JobOptions& options, const fs::path& manifest) {
  std::error_code ignored;
  fs::path spool_folder =
      options.dry_run ? fs::temp_directory_path(ignored) : manifest.parent_path();
  while (spool_folder.has_relative_path() && !fs::exists(spool_folder, ignored))
    spool_folder = spool_folder.parent_path();
  return Sources::Open(options.inputs, {options.output, manifest}, spool_folder);
}

// Null for a dry run with no output.
absl::StatusOr<std::unique_ptr<Ledger>> MakeLedger(const JobOptions& options,
                                                   const fs::path& manifest) {
  if (options.output.empty()) return nullptr;
  std::error_code ignored;
  if (fs::weakly_canonical(fs::absolute(options.output), ignored) ==
      fs::weakly_canonical(fs::absolute(manifest), ignored))
    return Invalid("the output and the manifest must be different files");
  RNSIGN_ASSIGN(auto output, options.folder ? Output::OpenFolder(options.output, manifest)
                                            : Output::OpenFile(options.output));
  return std::make_unique<Ledger>(std::move(output), manifest);
}

}  // namespace

absl::StatusOr<JobSummary> RunJob(Client& client, const SignOptions& signing,
                                  const JobOptions& options) {
  if (options.output.empty() && !options.dry_run) return Invalid("no output is named");
  RNSIGN_ASSIGN(const PublicKeyInfo info, client.GetPublicKey(signing.key, signing.key_version));
  RNSIGN_ASSIGN(const PublicKey key, ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
  RNSIGN_TRY(key.Allows(signing.algorithm));
  SignOptions pinned = signing;
  RNSIGN_TRY(HoldToKeyOf(info, pinned));

  JobSummary summary{.manifest = ManifestPath(options)};
  RNSIGN_ASSIGN(const auto ledger, MakeLedger(options, summary.manifest));
  RNSIGN_ASSIGN(const Rules rules, ledger ? ledger->Open() : Rules::kCurrent);
  if (options.retry_refused && !(ledger && ledger->has_manifest())) {
    return Invalid(
        "--retry-refused adds to the output of an earlier run, and there is no manifest ",
        Quote(summary.manifest.native()));
  }
  const auto settle =
      std::bind_front(Terms::Settle, options.terms, key, signing.algorithm, absl::Now());
  RNSIGN_ASSIGN(Terms terms, settle(rules));
  RNSIGN_ASSIGN(Sources sources, OpenSources(options, summary.manifest));
  if (ledger) {
    RNSIGN_TRY(
        ledger->Recover(HeaderLine({sources.fingerprint(), terms, options.chain, options.folder}),
                        /*with_other_inputs=*/options.retry_refused));
  }

  const History none;
  const History& history = ledger ? ledger->history() : none;
  std::unique_ptr<Backlog> backlog = Backlog::AfterTheManifest(history);
  const bool has_other_inputs = ledger && ledger->has_other_inputs();
  if (has_other_inputs && rules == Rules::kCurrent && !history.has_last && !history.has_retries) {
    options.warn(
        "the earlier run stopped before the end of its inputs. The requests that it did not reach "
        "get certificates only if they are among these");
  }
  if (history.has_retries || has_other_inputs ||
      (options.retry_refused && !history.lines.empty())) {
    // What joins a job later is no part of what it began.
    if (rules != Rules::kCurrent) {
      RNSIGN_ASSIGN(terms, settle(Rules::kCurrent));
    }
    RNSIGN_ASSIGN(backlog, Backlog::WithoutCertificates(history, sources));
  }
  for (const std::string& warning : terms.warnings) options.warn(warning);

  Stages stages(options, terms, options.dry_run ? nullptr : ledger.get(), client, pinned, key);
  RNSIGN_TRY(stages.Run(sources, *backlog));
  RNSIGN_TRY(backlog->CheckEnd());
  if (!options.dry_run) RNSIGN_TRY(ledger->CheckEnd());
  summary.earlier = backlog->settled();
  summary.now = stages.tally();
  summary.repeats = backlog->repeats();
  return summary;
}

}  // namespace rnsign::issue
