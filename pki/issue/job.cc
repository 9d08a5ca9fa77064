#include "pki/issue/job.h"

#include <absl/time/clock.h>

#include "core/random.h"
#include "pki/issue/due_run.h"
#include "pki/issue/screening.h"
#include "pki/issue/sources.h"
#include "pki/issue/stages.h"
#include "pki/record/jobs.h"

namespace rnsign::issue {
namespace {

namespace fs = std::filesystem;

fs::path ManifestPath(const JobOptions& options) {
  if (!options.manifest.empty() || options.output.empty()) return options.manifest;
  fs::path output = options.output.lexically_normal();
  if (std::error_code ignored; output == "." || output.filename() == "..")
    output = fs::weakly_canonical(output, ignored);
  if (!output.has_filename()) output = output.parent_path();
  return output += kManifestSuffix;
}

std::string NewJobId() {
  std::array<uint8_t, 16> id{};
  FillRandom(id);
  return absl::BytesToHexString(AsText(id));
}

// One run of a job. `Run` has its steps in order.
class Job {
 public:
  Job(const CaSigner& signer, const JobOptions& options)
      : signer_(signer), options_(options), summary_{.manifest = ManifestPath(options)} {}

  absl::StatusOr<JobSummary> Run() {
    RNSIGN_TRY(OpenLedger());
    RNSIGN_TRY(SettleTerms(past_.rules));
    RNSIGN_TRY(options_.due ? OpenDueCertificates(*options_.due) : OpenFiles());
    if (summary_.has_nothing_due) return summary_;
    const std::string id = past_.id.empty() ? NewJobId() : past_.id;
    if (ledger_) {
      RNSIGN_ASSIGN(const bool has_issued, MayHaveRecorded());
      RNSIGN_TRY(ledger_->Recover(
          HeaderLine({inputs_->fingerprint(), terms_, options_.chain, options_.folder,
                      options_.table ? &options_.table->templates : nullptr,
                      due_ ? &due_->selection() : nullptr, id}),
          /*with_other_inputs=*/options_.retry_refused, has_issued));
    }
    RNSIGN_ASSIGN(const std::unique_ptr<Backlog> backlog, FindBacklog());
    RNSIGN_TRY(StartRecording(backlog->repeats_order()));
    for (const std::string& warning : terms_.warnings) options_.warn(warning);

    Stages stages(options_, terms_, signer_, options_.dry_run ? nullptr : ledger_.get(),
                  recorder_.get());
    RNSIGN_TRY(stages.Run(*inputs_, *backlog));
    RNSIGN_TRY(backlog->CheckEnd());
    if (!options_.dry_run) RNSIGN_TRY(ledger_->CheckEnd());
    if (!options_.dry_run && recorder_) RNSIGN_TRY(recorder_->Finish());
    summary_.earlier = backlog->settled();
    summary_.now = stages.tally();
    summary_.repeats = backlog->repeats();
    if (due_ && summary_.now.total() == 0) RNSIGN_TRY(due_->CheckNothingElseIsDue());
    return summary_;
  }

 private:
  const History& history() const {
    static const History kNone;
    return ledger_ ? ledger_->history() : kNone;
  }

  // A dry run with no output has none.
  absl::Status OpenLedger() {
    const fs::path &output = options_.output, &manifest = summary_.manifest;
    if (!output.empty()) {
      std::error_code ignored;
      if (fs::weakly_canonical(fs::absolute(output), ignored) ==
          fs::weakly_canonical(fs::absolute(manifest), ignored))
        return Invalid("the output and the manifest must be different files");
      for (const fs::path& path : {output, manifest})
        RNSIGN_TRY(record::Database::CheckIsApart(options_.database, path));
      const bool is_numbered = !options_.table || options_.table->templates.file_name.empty();
      RNSIGN_ASSIGN(auto opened, options_.folder ? Output::OpenFolder(output, manifest, is_numbered)
                                                 : Output::OpenFile(output));
      ledger_ = std::make_unique<Ledger>(std::move(opened), manifest);
      RNSIGN_ASSIGN(past_, ledger_->Open());
    }
    if (!options_.retry_refused || (ledger_ && ledger_->has_manifest())) return absl::OkStatus();
    return Invalid(
        "--retry-refused adds to the output of an earlier run, and there is no manifest ",
        Quote(manifest.native()));
  }

  absl::Status SettleTerms(Rules rules) {
    TermsOptions options = options_.terms;
    options.is_recorded = !options_.database.empty();
    options.picks_renewals = options_.due.has_value();
    RNSIGN_ASSIGN(terms_,
                  Terms::Settle(options, signer_.key, signer_.options.algorithm, now_, rules));
    return absl::OkStatus();
  }

  absl::Status OpenDatabase(record::IfMissing if_missing) {
    RNSIGN_ASSIGN(auto database, record::Database::Open(options_.database, if_missing));
    summary_.has_new_record = database.is_new();
    database_ = std::make_unique<record::Database>(std::move(database));
    return absl::OkStatus();
  }

  // Whether the record may have certificates of the manifest's job, which its output may not show.
  absl::StatusOr<bool> MayHaveRecorded() {
    if (past_.id.empty()) return false;
    if (options_.database.empty()) return true;
    const absl::Status status =
        database_ ? absl::OkStatus() : OpenDatabase(record::IfMissing::kFail);
    if (absl::IsNotFound(status)) return true;
    RNSIGN_TRY(status);
    RNSIGN_ASSIGN(const record::Id job, FindJob(*database_, past_.header));
    return job == 0 ? true : HasCertificates(*database_, job);
  }

  absl::Status OpenFiles() {
    std::error_code ignored;
    fs::path spool_folder =
        options_.dry_run ? fs::temp_directory_path(ignored) : summary_.manifest.parent_path();
    while (spool_folder.has_relative_path() && !fs::exists(spool_folder, ignored))
      spool_folder = spool_folder.parent_path();
    if (options_.table) {
      RNSIGN_ASSIGN(std::unique_ptr<Table> table, Table::Open(*options_.table, spool_folder));
      for (const std::string& warning : table->warnings()) options_.warn(warning);
      inputs_ = std::move(table);
      return absl::OkStatus();
    }
    std::vector<fs::path> ours = record::Database::FilesOf(options_.database);
    ours.insert(ours.end(), {options_.output, summary_.manifest});
    RNSIGN_ASSIGN(Sources sources, Sources::Open(options_.inputs, ours, spool_folder));
    inputs_ = std::make_unique<Sources>(std::move(sources));
    return absl::OkStatus();
  }

  absl::Status OpenDueCertificates(const DueRule& rule) {
    RNSIGN_TRY(OpenDatabase(record::IfMissing::kFail));
    const bool is_same_ca = options_.terms.old_ca_certificate == options_.terms.ca_certificate;
    due_ =
        std::make_unique<DueRun>(*database_,
                                 is_same_ca ? x509::CaCertificates{terms_.authority.chain.front()}
                                            : LowestOf(terms_.old_ca.certificates),
                                 rule, now_);
    RNSIGN_ASSIGN(inputs_, due_->Begin(past_.due, options_.warn));
    summary_.has_nothing_due = inputs_ == nullptr;
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Backlog>> FindBacklog() {
    const History& past = history();
    const bool has_other_inputs = ledger_ && ledger_->has_other_inputs();
    if (has_other_inputs && past_.rules == Rules::kCurrent && !past.has_last && !past.has_retries) {
      options_.warn(
          "the earlier run stopped before the end of its inputs. The requests that it did not "
          "reach get certificates only if they are among these");
    }
    if (!past.has_retries && !has_other_inputs && (!options_.retry_refused || past.lines.empty()))
      return Backlog::AfterTheManifest(past);
    // What joins a job later is no part of what it began.
    if (past_.rules != Rules::kCurrent) RNSIGN_TRY(SettleTerms(Rules::kCurrent));
    return Backlog::WithoutCertificates(past, *inputs_);
  }

  absl::Status StartRecording(bool repeats_order) {
    if (options_.database.empty()) return absl::OkStatus();
    if (!database_) {
      const absl::Status status =
          OpenDatabase(options_.dry_run ? record::IfMissing::kFail : record::IfMissing::kCreate);
      if (options_.dry_run && absl::IsNotFound(status)) return absl::OkStatus();
      RNSIGN_TRY(status);
    }
    RNSIGN_TRY(CheckNotRevoked(*database_, terms_.authority.chain));
    if (const absl::Status old = CheckNotRevoked(*database_, terms_.old_ca.certificates); !old.ok())
      options_.warn(absl::StrCat("in the old chain, ", old.message()));
    recorder_ = std::make_unique<Recorder>(*database_, terms_);
    if (options_.dry_run) return absl::OkStatus();
    return recorder_->Begin(ledger_->header(), summary_.manifest, history(), repeats_order);
  }

  const CaSigner& signer_;
  const JobOptions& options_;
  const absl::Time now_ = absl::Now();
  JobSummary summary_;

  std::unique_ptr<Ledger> ledger_;
  PastJob past_;
  Terms terms_;
  std::unique_ptr<record::Database> database_;
  std::unique_ptr<DueRun> due_;
  std::unique_ptr<Inputs> inputs_;
  std::unique_ptr<Recorder> recorder_;
};

}  // namespace

absl::StatusOr<JobSummary> RunJob(Client& client, const SignOptions& signing,
                                  const JobOptions& options) {
  if (options.output.empty() && !options.dry_run) return Invalid("no output is named");
  RNSIGN_ASSIGN(const CaSigner signer, CaSigner::Open(client, signing));
  return Job(signer, options).Run();
}

}  // namespace rnsign::issue
