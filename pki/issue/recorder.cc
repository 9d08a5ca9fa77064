#include "pki/issue/recorder.h"

#include "pki/record/adding.h"
#include "pki/record/jobs.h"
#include "pki/record/search.h"
#include "pki/x509/distinguished_name.h"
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

absl::Status CheckNotRevoked(record::Database& database, const x509::CaCertificates& chain) {
  for (const auto& link : chain) {
    const x509::Certificate& fields = link->fields;
    RNSIGN_ASSIGN(const auto standing, StandingOf(database, fields.issuer, fields.serial));
    if (!standing.revocation) continue;
    return Invalid("the certificate of ", x509::QuoteName(fields.claims.subject), " was ",
                   standing.revocation->Text(), ", so what it signs would not be valid");
  }
  return absl::OkStatus();
}

absl::Status Recorder::Begin(std::string_view header, const std::filesystem::path& manifest,
                             const History& history) {
  RNSIGN_TRY(CheckHasEarlierRuns(reader_, terms_, history, manifest));
  RNSIGN_ASSIGN(auto writer, record::Database::Open(reader_.path(), record::IfMissing::kFail));
  writer_ = std::make_unique<record::Database>(std::move(writer));
  RNSIGN_TRY(writer_->sql().Writing([&]() -> absl::Status {
    RNSIGN_ASSIGN(job_, BeginJob(*writer_, header, manifest));
    return writer_->AddIssuer(terms_.authority.certificate().claims.subject).status();
  }));
  RNSIGN_ASSIGN(const auto unwritten, CertificatesAfter(reader_, job_, history.lines.size()));
  for (const std::string& der : unwritten) {
    RNSIGN_ASSIGN(const auto certificate, x509::Certificate::Read(der));
    unwritten_.emplace(
        std::string(certificate.claims.subject.begin(), certificate.parts.body.end()), der);
  }
  return absl::OkStatus();
}

absl::StatusOr<record::Id> Recorder::Screen(record::Database& database, Entry& entry) const {
  record::Standing old;
  if (!entry.old_serial.empty()) {
    RNSIGN_ASSIGN(old, StandingOf(database, entry.old_issuer, entry.old_serial));
  }
  if (entry.is_adopted) return old.id;
  if (old.revocation) {
    entry.Reject("it was " + old.revocation->Text(),
                 picks_renewals_ ? Outcome::kSkipped : Outcome::kRefused);
  } else if (old.renewed_by != 0 && picks_renewals_) {
    entry.Reject("another job has just renewed it", Outcome::kSkipped);
  } else {
    RNSIGN_ASSIGN(const std::string serial, FindCompromise(database, entry.key_sha256));
    if (!serial.empty()) {
      entry.Reject(absl::StrCat("its key is that of the certificate ", x509::SerialText(serial),
                                ", which was revoked as compromised"));
    }
  }
  return old.id;
}

absl::Status Recorder::Prepare(const CertificateForm& form, std::vector<Entry>& entries) {
  return reader_.sql().Reading([&]() -> absl::Status {
    for (Entry& entry : entries) {
      if (entry.outcome != Outcome::kIssued) continue;
      if (const auto found = unwritten_.lower_bound(entry.own_fields);
          found != unwritten_.end() && form.Adopt(found->second, entry))
        unwritten_.erase(found);
      RNSIGN_ASSIGN(const record::Id old, Screen(reader_, entry));
      if (old == 0 && !entry.old_serial.empty())
        entry.warnings.emplace_back("the record lacks it, and cannot say whether it was revoked");
    }
    return absl::OkStatus();
  });
}

absl::Status Recorder::RecordOne(Entry& entry) {
  const auto summary = std::move(entry.summary);
  RNSIGN_ASSIGN(const record::Id old, Screen(*writer_, entry));
  if (entry.outcome != Outcome::kIssued) return absl::OkStatus();
  RNSIGN_ASSIGN(const record::Added added, Add(*writer_, *summary, {job_, entry.index}));
  if (old == 0 || added.as == record::Added::As::kKnown) return absl::OkStatus();
  return MarkRenewed(*writer_, old, added.id);
}

absl::Status Recorder::Record(std::vector<Entry>& entries) {
  const auto has_summary = [](const Entry& entry) { return entry.summary != nullptr; };
  if (std::ranges::none_of(entries, has_summary)) return absl::OkStatus();
  return writer_->sql().Writing([&]() -> absl::Status {
    for (Entry& entry : entries) {
      if (has_summary(entry)) RNSIGN_TRY(RecordOne(entry));
    }
    return absl::OkStatus();
  });
}

absl::Status Recorder::Finish() { return FinishJob(*writer_, job_); }

}  // namespace rnsign::issue
