// Groups of entries are validated side by side, signed through a `Pipeline`, rendered side by side,
// and recorded and written one after another. The calling thread only reads, and passes groups
// along in order.
#pragma once

#include <deque>
#include <future>

#include "client/pipeline.h"
#include "pki/issue/backlog.h"
#include "pki/issue/ca_signer.h"
#include "pki/issue/job.h"
#include "pki/issue/recorder.h"
#include "pki/issue/request_validator.h"

namespace rnsign::issue {

class Stages {
 public:
  // With no ledger nothing is signed or written. The recorder may be null too.
  Stages(const JobOptions& options, const Terms& terms, const CaSigner& signer, Ledger* ledger,
         Recorder* recorder);

  absl::Status Run(Inputs& inputs, Backlog& backlog);
  const Tally& tally() const { return tally_; }

 private:
  using Entries = std::vector<Entry>;

  absl::Status Feed(Inputs& inputs, Backlog& backlog);
  std::future<Entries> StartValidating(std::vector<Part> parts, Backlog& backlog);
  void SetPosition(Entry& entry);
  absl::Status Sign(Entries entries, Backlog& backlog);
  absl::Status OnSigned(const absl::StatusOr<ByteView>& signature);
  absl::Status Write(Entries group);
  absl::Status Store(Entries& entries);
  void Render(Entry& entry) const;
  absl::Status Report(const Entry& entry);

  const JobOptions& options_;
  const Terms& terms_;
  const CertificateForm form_;
  Ledger* ledger_;
  Recorder* recorder_;
  Client& client_;
  size_t position_ = 0;  // Of the last entry that was given one.
  std::deque<Entries> signing_;
  size_t signed_ = 0;  // Of the first of those.
  Entries gathered_;   // Signed, and waiting to share a transaction.
  std::chrono::steady_clock::time_point next_transaction_;
  size_t transactions_ = 0;
  // The next two are the writing tasks'.
  Tally tally_;
  bool has_warned_of_apple_ = false;
  std::deque<std::shared_future<absl::Status>> writing_;
  Pipeline pipeline_;
};

}  // namespace rnsign::issue
