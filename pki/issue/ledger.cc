#include "pki/issue/ledger.h"

#include <absl/strings/match.h>

#include "core/hash.h"
#include "core/text.h"

namespace rnsign::issue {
namespace {

constexpr std::chrono::milliseconds kCommitInterval(250);

bool IsStartOf(std::string_view text, std::string_view whole) {
  return text.starts_with(whole) || whole.starts_with(text);
}

}  // namespace

Ledger::Ledger(std::unique_ptr<Output> output, std::filesystem::path manifest)
    : output_(std::move(output)), manifest_path_(std::move(manifest)) {}

absl::Status Ledger::OpenManifest() {
  RNSIGN_ASSIGN(File file, File::OpenToAppend(manifest_path_));
  return manifest_.emplace(std::move(file)).Lock();
}

absl::StatusOr<PastJob> Ledger::Open() {
  std::error_code ignored;
  if (!exists(manifest_path_, ignored)) return PastJob();
  if (!is_regular_file(manifest_path_, ignored))
    return Invalid("the manifest ", Quote(manifest_path_.native()), " must be a regular file");
  RNSIGN_TRY(OpenManifest());
  RNSIGN_ASSIGN(const std::string start, manifest_->ReadAt(0, kMaxManifestLineBytes));
  if (!IsStartOf(start, kManifestStart))
    return Invalid(manifest_->name(), " exists and is not a manifest; it will not be overwritten");
  // `Recover` reports a header that cannot be read.
  PastJob job = PastJob::Read(start.substr(0, start.find('\n') + 1)).value_or(PastJob());
  if (output_->was_empty()) job.rules = Rules::kCurrent;
  return job;
}

absl::Status Ledger::Recover(std::string header, bool with_other_inputs, bool has_issued) {
  header_ = std::move(header);
  if (manifest_) RNSIGN_TRY(Replay(with_other_inputs, has_issued));
  RNSIGN_ASSIGN(unrecorded_, output_->FilesAfter(history_.lines.size()));
  if (manifest_bytes_ > 0 || output_->was_empty()) return absl::OkStatus();
  return absl::AlreadyExistsError(
      absl::StrCat("the output already exists and is not this job's: there is no manifest ",
                   Quote(manifest_path_.native()), " for it. Choose another output"));
}

absl::Status Ledger::Replay(bool with_other_inputs, bool has_issued) {
  std::string difference;
  // A last line with no end was being written when the job stopped.
  for (size_t number = 1;;) {
    RNSIGN_ASSIGN(const std::string block,
                  manifest_->ReadAt(manifest_bytes_, kMaxManifestLineBytes));
    if (!absl::StrContains(block, '\n')) {
      if (block.size() < kMaxManifestLineBytes) break;
      return Invalid(manifest_->name(), " line ", number, " is longer than the limit of 1 MiB");
    }
    for (std::string_view rest = block; absl::StrContains(rest, '\n'); ++number) {
      const std::string_view line = rest.substr(0, rest.find('\n') + 1);
      rest.remove_prefix(line.size());
      manifest_bytes_ += line.size();
      if (number > 1) {
        RNSIGN_TRY(ReplayEntry(line, difference));
        continue;
      }
      const absl::StatusOr<std::string> compared = CompareHeaders(line, header_);
      RNSIGN_TRY(Annotate(compared.status(), "the manifest " + manifest_->name()));
      has_other_inputs_ = with_other_inputs && *compared == kOtherInputs;
      if (!has_other_inputs_) difference = *compared;
      if (difference.empty()) header_ = line;
    }
  }
  if (difference.empty()) return absl::OkStatus();
  if (has_issued || !output_->was_empty()) return OtherJob(difference);
  // That job issued nothing, so nothing is lost if this one takes its place.
  manifest_bytes_ = 0;
  history_ = {};
  return absl::OkStatus();
}

absl::Status Ledger::ReplayEntry(std::string_view line, std::string_view difference) {
  const absl::StatusOr<PastEntry> entry = PastEntry::Read(line);
  const size_t index = history_.lines.size() + 1;
  if (!entry.ok() || entry->index != index)
    return Invalid("the manifest ", manifest_->name(), " is damaged at line ", index + 1);
  history_.Add(*entry);
  if (entry->outcome != Outcome::kIssued) return absl::OkStatus();
  if (!difference.empty()) return OtherJob(difference);
  RNSIGN_ASSIGN(const auto record, output_->Peek(entry->file, entry->output_bytes));
  if (!record || Sha256Hex(*record) != entry->output_sha256) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the output ", output_->Where(entry->file), " is not what this job wrote: certificate ",
        entry->index, " of ", manifest_->name(),
        " is missing or changed. Restore it, or choose another output and manifest"));
  }
  output_->Pass(entry->output_bytes);
  return absl::OkStatus();
}

absl::Status Ledger::OtherJob(std::string_view difference) const {
  return absl::FailedPreconditionError(absl::StrCat(
      "the output and its manifest ", manifest_->name(), " belong to a job with ", difference,
      ". Repeat that job as it was, ",
      difference == kOtherInputs ? "add corrected requests with --retry-refused, " : "",
      "or choose another output"));
}

absl::Status Ledger::Foreign(const std::string& file) const {
  return absl::FailedPreconditionError(
      absl::StrCat("the output ", output_->Where(file),
                   " holds something that this job did not write, or that a stopped run wrote from "
                   "other inputs"));
}

absl::Status Ledger::StartWriting(Adopter adopt) {
  adopt_ = std::move(adopt);
  RNSIGN_TRY(output_->Create());
  if (!manifest_) {
    RNSIGN_TRY(OpenManifest());
    RNSIGN_ASSIGN(const size_t bytes, manifest_->Size());
    if (bytes != 0) return Invalid(manifest_->name(), " was just made by another job");
  }
  RNSIGN_TRY(manifest_->Truncate(manifest_bytes_));
  if (manifest_bytes_ == 0) RNSIGN_TRY(manifest_->Write(AsBytes(header_)));
  RNSIGN_TRY(manifest_->Sync());
  // So that a power cut cannot lose the file itself. A folder that may not be read cannot be
  // synced.
  absl::StatusOr<File> folder = File::OpenToRead(("." / manifest_path_).parent_path());
  return folder.ok() ? folder->Sync() : absl::OkStatus();
}

absl::Status Ledger::Place(Entry& entry) {
  // An earlier certificate differs in length only by the form of its times.
  const size_t enough = entry.record.size() + 64;
  RNSIGN_ASSIGN(const std::optional<std::string> found, output_->Peek(entry.file, enough));
  if (!found) return output_->Add(entry.file, entry.record);
  if (!IsStartOf(*found, x509::kPemBegin)) return Foreign(entry.file);

  const std::string_view rest =
      std::string_view(*found).substr(std::min(found->size(), x509::kPemBegin.size()));
  const std::string_view body = rest.substr(0, rest.find('-'));
  if (!adopt_(AsText(DecodeBase64(body).value_or(SecretBytes())), entry)) {
    const bool is_torn = body.size() == rest.size() && found->size() < enough;
    return is_torn ? output_->Mend(entry.file, entry.record, 0) : Foreign(entry.file);
  }
  if (!IsStartOf(*found, entry.record)) return Foreign(entry.file);
  if (found->size() < entry.record.size())
    return output_->Mend(entry.file, entry.record, found->size());
  output_->Pass(entry.record.size());
  return absl::OkStatus();
}

absl::Status Ledger::Append(std::vector<Entry>& entries) {
  for (Entry& entry : entries) {
    if (const auto file = unrecorded_.extract(entry.index); file && file.mapped() != entry.file)
      return Foreign(file.mapped());
    if (entry.outcome == Outcome::kIssued) RNSIGN_TRY(Place(entry));
  }
  RNSIGN_TRY(output_->Flush());
  for (const Entry& entry : entries) {
    if (!entry.is_recorded) pending_lines_ += entry.manifest_line;
  }
  return std::chrono::steady_clock::now() < next_commit_ ? absl::OkStatus() : Commit();
}

absl::Status Ledger::Commit() {
  // After a failure these lines are never tried again, so a torn one stays the last.
  const std::string lines = std::exchange(pending_lines_, {});
  if (lines.empty()) return absl::OkStatus();
  RNSIGN_TRY(output_->Sync());
  RNSIGN_TRY(manifest_->Write(AsBytes(lines)));
  RNSIGN_TRY(manifest_->Sync());
  next_commit_ = std::chrono::steady_clock::now() + kCommitInterval;
  return absl::OkStatus();
}

absl::Status Ledger::CheckEnd() {
  if (!unrecorded_.empty()) return Foreign(unrecorded_.begin()->second);
  RNSIGN_ASSIGN(const auto found, output_->Peek("", 1));
  return found ? Foreign("") : absl::OkStatus();
}

}  // namespace rnsign::issue
