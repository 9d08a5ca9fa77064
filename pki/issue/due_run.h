// One run of a job that renews what is due: what it picks, and what the operator should hear of.
#pragma once

#include <functional>

#include "pki/issue/due.h"

namespace rnsign::issue {

class DueRun {
 public:
  // `database` must outlast it, and the inputs that it gives.
  DueRun(record::Database& database, x509::CaCertificates issuers, DueRule rule, absl::Time now)
      : database_(database), issuers_(std::move(issuers)), rule_(std::move(rule)), now_(now) {}

  // Goes on with the selection of an earlier run under the same rule, or else makes one. Gives null
  // if a new one has nothing to renew.
  absl::StatusOr<std::unique_ptr<Inputs>> Begin(const std::optional<DueSelection>& earlier,
                                                const std::function<void(std::string_view)>& warn);
  const DueSelection& selection() const { return selection_; }

  // A finished job renews nothing more, which a daily run with one fixed output must not hide.
  absl::Status CheckNothingElseIsDue() const;

 private:
  absl::StatusOr<DueSelection> SelectionOfNow() const;

  record::Database& database_;
  x509::CaCertificates issuers_;
  DueRule rule_;
  absl::Time now_;
  DueSelection selection_{};
};

}  // namespace rnsign::issue
