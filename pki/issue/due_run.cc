#include "pki/issue/due_run.h"

#include "pki/record/jobs.h"
#include "pki/record/search.h"
#include "pki/x509/times.h"

namespace rnsign::issue {

absl::StatusOr<DueSelection> DueRun::SelectionOfNow() const {
  RNSIGN_ASSIGN(const record::Id last, LastCertificate(database_));
  return DueSelection{rule_, x509::ToSecond(now_), last};
}

absl::StatusOr<std::unique_ptr<Inputs>> DueRun::Begin(
    const std::optional<DueSelection>& earlier, const std::function<void(std::string_view)>& warn) {
  const bool goes_on = earlier && earlier->rule == rule_;
  RNSIGN_ASSIGN(selection_, goes_on ? *earlier : SelectionOfNow());
  RNSIGN_ASSIGN(DueCertificates due, DueCertificates::Open(database_, issuers_, selection_));
  if (goes_on) return std::make_unique<DueCertificates>(std::move(due));

  const DueCertificates::Counts counts = due.counts();
  if (counts.cas > 0)
    warn(absl::StrCat(counts.cas,
                      " of those that end are CAs' certificates, which are not renewed"));
  if (counts.missed > 0) {
    warn(absl::StrCat(counts.missed, " certificates have lately expired without a renewal; ",
                      "--ended-within takes in such ones"));
  }
  RNSIGN_ASSIGN(const auto manifests, UnfinishedRenewals(database_, now_));
  for (const std::string& manifest : manifests) {
    warn(absl::StrCat("the job of ", Quote(manifest), " has not finished, and what it has renewed ",
                      "is not renewed again. Finish it or, if its files are lost, get its ",
                      "certificates from `rnsign certs list --job`"));
  }
  return counts.leaves == 0 ? nullptr : std::make_unique<DueCertificates>(std::move(due));
}

absl::Status DueRun::CheckNothingElseIsDue() const {
  RNSIGN_ASSIGN(const DueSelection selection, SelectionOfNow());
  RNSIGN_ASSIGN(const DueCertificates due, DueCertificates::Open(database_, issuers_, selection));
  if (due.counts().aged == 0) return absl::OkStatus();
  return Invalid("the job of this output has finished, and ", due.counts().aged,
                 " certificates are due now. Choose another output to renew them");
}

}  // namespace rnsign::issue
