#include "pki/issue/stages.h"

#include <malloc.h>

#include "pki/issue/decode.h"

namespace rnsign::issue {
namespace {

// Signed groups that may wait for the disk.
constexpr size_t kMaxWriting = 64;
// A transaction costs a sync and some hundred pages, so with a record the groups are gathered into
// larger ones, of which fewer may wait.
constexpr size_t kTransactionEntries = 2048;
constexpr std::chrono::milliseconds kTransactionInterval(500);
constexpr size_t kMaxTransactionsWriting = 2;
// Each task's thread may draw on another of glibc's arenas, and each arena keeps the most that it
// ever held. So free memory is given back after this many transactions.
constexpr size_t kTransactionsPerTrim = 8;
// Where no more threads can be had, a task runs when its result is needed.
constexpr auto kAsideIfPossible = std::launch::async | std::launch::deferred;

// An estimate, from the share of the input that came before.
size_t EntriesAfter(const Entry& entry) {
  if (entry.fraction_read <= 0 || entry.fraction_read >= 1 || entry.is_retry) return 0;
  return static_cast<size_t>(static_cast<double>(entry.index) * (1 / entry.fraction_read - 1));
}

}  // namespace

Stages::Stages(const JobOptions& options, const Terms& terms, const CaSigner& signer,
               Ledger* ledger, Recorder* recorder)
    : options_(options),
      terms_(terms),
      form_(terms),
      ledger_(ledger),
      recorder_(recorder),
      client_(signer.client),
      pipeline_(signer.client, signer.options, std::bind_front(&Stages::OnSigned, this)) {
  if (options.spot_check) pipeline_.SpotCheckWith(signer.key);
}

absl::Status Stages::Run(Inputs& inputs, Backlog& backlog) {
  if (ledger_ != nullptr) {
    RNSIGN_TRY(ledger_->StartWriting([this](std::string_view der, Entry& entry) {
      const bool adopted = form_.Adopt(der, entry);
      if (adopted) Render(entry);
      return adopted;
    }));
  }
  absl::Status status = Feed(inputs, backlog);
  // What has been signed is kept, whatever stopped the rest.
  if (!gathered_.empty()) status.Update(Write(std::exchange(gathered_, {})));
  if (!writing_.empty()) status.Update(writing_.back().get());
  if (ledger_ == nullptr) return status;
  status.Update(ledger_->Commit());
  if (status.ok() || absl::IsFailedPrecondition(status)) return status;
  return {status.code(),
          absl::StrCat(status.message(), ". Run the same command again to finish the job")};
}

absl::Status Stages::Feed(Inputs& inputs, Backlog& backlog) {
  std::deque<std::future<Entries>> validating;
  for (bool more = true; more;) {
    RNSIGN_ASSIGN(std::vector<Part> parts, inputs.Next());
    more = !parts.empty();
    if (more) validating.push_back(StartValidating(std::move(parts), backlog));
    for (; validating.size() > (more ? options_.threads : 0); validating.pop_front()) {
      Entries entries = validating.front().get();
      if (!more && validating.size() == 1 && !entries.empty()) entries.back().is_last = true;
      RNSIGN_TRY(Sign(std::move(entries), backlog));
    }
  }
  return pipeline_.Finish();
}

std::future<Stages::Entries> Stages::StartValidating(std::vector<Part> parts, Backlog& backlog) {
  const auto validate = [this](Entries entries) {
    for (Entry& entry : entries) RequestValidator{terms_, form_}.Validate(entry);
    return entries;
  };
  if (backlog.holds_the_rest()) {
    return std::async(kAsideIfPossible, [this, validate, parts = std::move(parts)]() mutable {
      return validate(Decode(std::move(parts), terms_.rules));
    });
  }
  Entries held;
  for (Entry& entry : Decode(std::move(parts), terms_.rules)) {
    SetPosition(entry);
    if (backlog.Holds(entry)) held.push_back(std::move(entry));
  }
  return std::async(kAsideIfPossible, validate, std::move(held));
}

void Stages::SetPosition(Entry& entry) {
  if (entry.position == 0) entry.position = position_ = entry.starts_source ? 1 : position_ + 1;
}

absl::Status Stages::Sign(Entries entries, Backlog& backlog) {
  if (entries.empty()) return absl::OkStatus();
  if (recorder_ != nullptr) RNSIGN_TRY(recorder_->Prepare(form_, entries));
  for (Entry& entry : entries) {
    SetPosition(entry);
    backlog.Number(entry);
  }
  if (ledger_ == nullptr) return Write(std::move(entries));
  client_.ExpectSignatures(entries.size() + EntriesAfter(entries.back()));
  // The group is passed on, from within the pipeline, only once its last entry has been added.
  for (const Entry& entry : std::span(signing_.emplace_back(std::move(entries)))) {
    RNSIGN_TRY(entry.needs_signature() ? pipeline_.AddDigest(AsBytes(entry.digest))
                                       : pipeline_.AddFailure(absl::CancelledError()));
  }
  return absl::OkStatus();
}

absl::Status Stages::OnSigned(const absl::StatusOr<ByteView>& signature) {
  Entry& entry = signing_.front()[signed_++];
  if (entry.needs_signature()) {
    RNSIGN_TRY(signature.status());
    entry.signature = AsText(*signature);
  }
  if (signed_ < signing_.front().size()) return absl::OkStatus();
  Entries entries = std::move(signing_.front());
  signing_.pop_front();
  signed_ = 0;
  if (recorder_ == nullptr) return Write(std::move(entries));
  std::ranges::move(entries, std::back_inserter(gathered_));
  const auto now = std::chrono::steady_clock::now();
  if (gathered_.size() < kTransactionEntries && now < next_transaction_) return absl::OkStatus();
  next_transaction_ = now + kTransactionInterval;
  if (++transactions_ % kTransactionsPerTrim == 0) malloc_trim(0);
  return Write(std::exchange(gathered_, {}));
}

absl::Status Stages::Write(Entries group) {
  const auto is_done = [](const auto& task) {
    return task.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  const size_t most = recorder_ != nullptr ? kMaxTransactionsWriting : kMaxWriting;
  for (; writing_.size() > 1 && (writing_.size() >= most || is_done(writing_.front()));
       writing_.pop_front())
    RNSIGN_TRY(writing_.front().get());
  // Its arguments are taken by value, so that a finished task holds on to neither.
  const auto task = [this](Entries entries, std::shared_future<absl::Status> previous) {
    for (Entry& entry : entries) Render(entry);
    if (previous.valid()) RNSIGN_TRY(std::exchange(previous, {}).get());
    if (ledger_ != nullptr) RNSIGN_TRY(Store(entries));
    for (const Entry& entry : entries) RNSIGN_TRY(Report(entry));
    return absl::OkStatus();
  };
  writing_.emplace_back(
      std::async(kAsideIfPossible, task, std::move(group),
                 writing_.empty() ? std::shared_future<absl::Status>() : writing_.back()));
  return absl::OkStatus();
}

absl::Status Stages::Store(Entries& entries) {
  if (recorder_ == nullptr) return ledger_->Append(entries);
  RNSIGN_TRY(recorder_->Record(entries));
  for (Entry& entry : entries) {
    if (entry.outcome != Outcome::kIssued) Render(entry);  // It may just have been rejected.
  }
  RNSIGN_TRY(ledger_->Append(entries));
  // A record that was restored from a backup can lack what the ledger has found in the output.
  return recorder_->Record(entries);
}

// Gives a signed entry its record, and any entry its line.
void Stages::Render(Entry& entry) const {
  if (entry.outcome != Outcome::kIssued) {
    entry.file.clear();
  } else if (!entry.signature.empty()) {
    std::string der = form_.Der(entry);
    entry.record = x509::CertificatePem(der);
    if (options_.chain) entry.record += terms_.authority.chain_pem;
    if (recorder_ != nullptr) {
      absl::StatusOr<record::Summary> summary = record::Summary::Of(std::move(der));
      RNSIGN_CHECK(summary.ok());
      entry.summary = std::make_shared<record::Summary>(*std::move(summary));
    }
    if (options_.folder && entry.file.empty()) {
      const std::string_view name = entry.names.empty() ? entry.subject : entry.names.front();
      entry.file = FileNameFor(
          entry.index, name.substr(entry.names.empty() ? name.rfind('=') + 1 : name.find(':') + 1));
    }
  }
  entry.manifest_line = EntryLine(entry);
}

absl::Status Stages::Report(const Entry& entry) {
  ++tally_[entry.outcome];
  // Only its old certificate says whether a renewal is a server's.
  if (entry.outcome == Outcome::kIssued && entry.is_for_servers &&
      terms_.are_too_long_for_apple() && !std::exchange(has_warned_of_apple_, true)) {
    options_.warn(
        "Apple's macOS and iOS reject a server's certificate that is valid for more than 825 "
        "days, even from a private CA");
  }
  return options_.report(entry);
}

}  // namespace rnsign::issue
