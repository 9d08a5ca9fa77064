#include "pki/issue/recorder.h"

#include "pki/issue/screening.h"
#include "pki/record/adding.h"
#include "pki/record/jobs.h"
#include "pki/record/search.h"
#include "pki/x509/serial.h"

namespace rnsign::issue {
namespace {

// The record was restored from a backup, or is another one.
absl::Status CheckHasEarlierRuns(record::Database& database, const Terms& terms,
                                 const History& history, const std::filesystem::path& manifest) {
  if (history.last_serial.empty()) return absl::OkStatus();
  RNSIGN_ASSIGN(const std::string serial, x509::ParseSerial(history.last_serial));
  RNSIGN_ASSIGN(const record::Standing standing,
                StandingOf(database, terms.authority.certificate().claims.subject, serial));
  if (standing.id != 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      database.sql().label(), " lacks certificates that this job has issued. Use the job's own ",
      "record, or first give ", Quote(manifest.native()), " to `rnsign certs import`"));
}

}  // namespace

absl::Status Recorder::Begin(std::string_view header, const std::filesystem::path& manifest,
                             const History& history, bool repeats_order) {
  RNSIGN_TRY(CheckHasEarlierRuns(reader_, terms_, history, manifest));
  RNSIGN_ASSIGN(auto writer, record::Database::Open(reader_.path(), record::IfMissing::kFail));
  writer_ = std::make_unique<record::Database>(std::move(writer));
  RNSIGN_TRY(writer_->sql().Writing([&]() -> absl::Status {
    RNSIGN_ASSIGN(job_, BeginJob(*writer_, header, manifest));
    return writer_->AddIssuer(terms_.authority.certificate().claims.subject).status();
  }));
  const size_t listed = history.lines.size();
  RNSIGN_ASSIGN(const auto unwritten, CertificatesAfter(reader_, job_, listed));
  for (const auto& [index, renews, der] : unwritten) {
    RNSIGN_ASSIGN(const auto certificate, x509::Certificate::Read(der));
    const std::string own_fields(certificate.claims.subject.begin(), certificate.parts.body.end());
    unwritten_.emplace(std::pair(renews, own_fields), der);
    if (repeats_order) settled_ = std::max(settled_, index - listed);
  }
  return absl::OkStatus();
}

void Recorder::Adopt(const CertificateForm& form, Entry& entry) {
  auto [first, end] = unwritten_.equal_range({entry.old_serial, entry.own_fields});
  // Of one that was imported from the output, the record cannot know what it renews.
  if (first == end) std::tie(first, end) = unwritten_.equal_range({"", entry.own_fields});
  if (first != end && form.Adopt(first->second, entry)) unwritten_.erase(first);
}

absl::Status Recorder::Prepare(const CertificateForm& form, std::vector<Entry>& entries) {
  return reader_.sql().Reading([&]() -> absl::Status {
    RNSIGN_ASSIGN(const Screening screening, Screening::Begin(reader_, terms_));
    for (Entry& entry : entries) {
      const bool is_settled = settled_ > 0;
      settled_ -= size_t{is_settled};
      if (entry.outcome != Outcome::kIssued) continue;
      if (!unwritten_.empty()) Adopt(form, entry);
      RNSIGN_TRY(screening.Judge(entry, /*warns=*/true).status());
      // A hold has been lifted since. Its certificate would push the later ones out of their
      // places.
      if (is_settled && entry.needs_signature()) {
        entry.Reject("the run that stopped had to pass over it, so it is left to another job",
                     terms_.picks_renewals ? Outcome::kSkipped : Outcome::kRefused);
      }
    }
    return absl::OkStatus();
  });
}

absl::Status Recorder::Record(std::vector<Entry>& entries) {
  if (std::ranges::count(entries, nullptr, &Entry::summary) == std::ssize(entries))
    return absl::OkStatus();
  return writer_->sql().Writing([&]() -> absl::Status {
    RNSIGN_ASSIGN(const Screening screening, Screening::Begin(*writer_, terms_));
    for (Entry& entry : entries) {
      const auto summary = std::move(entry.summary);
      if (summary == nullptr) continue;
      RNSIGN_ASSIGN(const record::Id old, screening.Judge(entry, /*warns=*/false));
      if (entry.outcome != Outcome::kIssued) continue;
      RNSIGN_ASSIGN(const auto added,
                    Add(*writer_, *summary, {job_, entry.index, entry.old_serial}));
      if (old != 0) RNSIGN_TRY(MarkRenewed(*writer_, old, added.id));
    }
    return absl::OkStatus();
  });
}

absl::Status Recorder::Finish() { return FinishJob(*writer_, job_); }

}  // namespace rnsign::issue
