#include "pki/issue/job.h"

#include <absl/time/clock.h>

#include <future>

#include "client/pipeline.h"
#include "client/same_key.h"
#include "core/keys/key_file.h"
#include "core/log.h"
#include "pki/issue/request_validator.h"
#include "pki/issue/sources.h"

namespace rnsign::issue {
namespace {

namespace fs = std::filesystem;

using Entries = std::vector<Entry>;

// Signed groups that may wait for the disk.
constexpr size_t kMaxWriting = 64;
// Where no more threads can be had, a task runs when its result is needed.
constexpr auto kAsideIfPossible = std::launch::async | std::launch::deferred;

// Gives a signed entry its record, and any entry its line.
void Render(const CertificateForm& form, const Authority& authority, const JobOptions& options,
            Entry& entry) {
  if (!entry.signature.empty()) {
    entry.record = x509::CertificatePem(form.Der(entry));
    if (options.chain) entry.record += authority.chain_pem;
    if (options.folder) {
      const std::string_view name = entry.names.empty() ? entry.subject : entry.names.front();
      entry.file = FileNameFor(
          entry.index, name.substr(entry.names.empty() ? name.rfind('=') + 1 : name.find(':') + 1));
    }
  }
  entry.manifest_line = EntryLine(entry);
}

// An estimate, from the share of the input that came before.
size_t EntriesAfter(const Entry& entry) {
  if (entry.fraction_read <= 0 || entry.fraction_read >= 1) return 0;
  return static_cast<size_t>(static_cast<double>(entry.index) * (1 / entry.fraction_read - 1));
}

// Groups of entries are validated side by side, signed through a `Pipeline`, rendered side by side,
// and written one after another. The calling thread only reads, and passes groups along in order.
class Stages {
 public:
  // With no ledger nothing is signed or written.
  Stages(const JobOptions& options, const RequestValidator& validator, Ledger* ledger,
         Client& client, const SignOptions& signing, const PublicKey& key)
      : options_(options),
        validator_(validator),
        ledger_(ledger),
        client_(client),
        pipeline_(client, signing, [this](const absl::StatusOr<ByteView>& signature) {
          return OnSigned(signature);
        }) {
    if (options.spot_check) pipeline_.SpotCheckWith(key);
  }

  const Tally& tally() const { return tally_; }

  // Passes over the entries of earlier runs, and gives what is left of their last group.
  absl::StatusOr<Entries> Skip(Sources& sources, size_t count, Bookmark left) {
    const auto is_past = [&](const Entry& entry) {
      if (left.objects > 0) return true;
      if (!entry.sha256.empty()) left.unreadable_after = 0;
      return left.unreadable_after > 0;
    };
    Entries entries;
    while (left.objects + left.unreadable_after > 0) {
      RNSIGN_ASSIGN(const std::vector<Part> parts, sources.Next());
      if (parts.empty() && left.objects > 0)
        return absl::FailedPreconditionError("the manifest does not match the inputs");
      if (parts.empty()) return Entries();
      entries = Decode(parts);
      auto entry = entries.begin();
      for (; entry != entries.end() && is_past(*entry); ++entry) {
        Number(*entry);
        if (left.objects == 0) {
          --left.unreadable_after;
        } else if (left.objects > 1 ? !entry->sha256.empty() : entry->sha256 == left.last_sha256) {
          --left.objects;
        }
      }
      entries.erase(entries.begin(), entry);
    }
    index_ = count;
    return entries;
  }

  absl::Status Run(Sources& sources, Entries first) {
    absl::Status status = Feed(sources, std::move(first));
    // What has been signed is kept, whatever stopped the rest.
    if (!writing_.empty()) status.Update(writing_.back().get());
    if (ledger_ != nullptr) status.Update(ledger_->Commit());
    return status;
  }

 private:
  absl::Status Feed(Sources& sources, Entries first) {
    const auto validate = [this](Entries entries) {
      for (Entry& entry : entries) validator_.Validate(entry);
      return entries;
    };
    std::deque<std::future<Entries>> validating;
    if (!first.empty())
      validating.push_back(std::async(kAsideIfPossible, validate, std::move(first)));
    for (bool more = true; more;) {
      RNSIGN_ASSIGN(std::vector<Part> parts, sources.Next());
      more = !parts.empty();
      if (more) {
        validating.push_back(std::async(kAsideIfPossible, [validate, parts = std::move(parts)] {
          return validate(Decode(parts));
        }));
      }
      for (; validating.size() > (more ? options_.threads : 0); validating.pop_front())
        RNSIGN_TRY(Sign(validating.front().get()));
    }
    return pipeline_.Finish();
  }

  void Number(Entry& entry) {
    entry.index = ++index_;
    entry.position = position_ = entry.starts_source ? 1 : position_ + 1;
  }

  absl::Status Sign(Entries entries) {
    for (Entry& entry : entries) Number(entry);
    if (ledger_ == nullptr) return Write(std::move(entries));
    if (!entries.empty()) client_.ExpectSignatures(entries.size() + EntriesAfter(entries.back()));
    // The group is passed on, from within the pipeline, only once its last entry has been added.
    for (const Entry& entry : std::span(signing_.emplace_back(std::move(entries)))) {
      RNSIGN_TRY(entry.outcome == Outcome::kIssued ? pipeline_.AddDigest(AsBytes(entry.digest))
                                                   : pipeline_.AddFailure(absl::CancelledError()));
    }
    return absl::OkStatus();
  }

  absl::Status OnSigned(const absl::StatusOr<ByteView>& signature) {
    Entry& entry = signing_.front()[signed_++];
    if (entry.outcome == Outcome::kIssued) {
      RNSIGN_TRY(signature.status());
      entry.signature = AsText(*signature);
    }
    if (signed_ < signing_.front().size()) return absl::OkStatus();
    Entries entries = std::move(signing_.front());
    signing_.pop_front();
    signed_ = 0;
    return Write(std::move(entries));
  }

  absl::Status Write(Entries group) {
    const auto is_done = [](const auto& task) {
      return task.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    };
    for (; writing_.size() > 1 && (writing_.size() >= kMaxWriting || is_done(writing_.front()));
         writing_.pop_front())
      RNSIGN_TRY(writing_.front().get());
    // Its arguments are taken by value, so that a finished task holds on to neither.
    const auto task = [this](Entries entries, std::shared_future<absl::Status> previous) {
      for (Entry& entry : entries) Render(validator_.form, validator_.authority, options_, entry);
      if (previous.valid()) RNSIGN_TRY(std::exchange(previous, {}).get());
      if (ledger_ != nullptr) RNSIGN_TRY(ledger_->Append(entries));
      for (const Entry& entry : entries) {
        ++tally_[entry.outcome];
        RNSIGN_TRY(options_.report(entry));
      }
      return absl::OkStatus();
    };
    writing_.emplace_back(
        std::async(kAsideIfPossible, task, std::move(group),
                   writing_.empty() ? std::shared_future<absl::Status>() : writing_.back()));
    return absl::OkStatus();
  }

  const JobOptions& options_;
  const RequestValidator& validator_;
  Ledger* ledger_;
  Client& client_;
  size_t index_ = 0, position_ = 0;  // Of the last entry that was numbered.
  std::deque<Entries> signing_;
  size_t signed_ = 0;  // Of the first of those.
  std::deque<std::shared_future<absl::Status>> writing_;
  Tally tally_;  // The writing tasks'.
  Pipeline pipeline_;
};

fs::path ManifestPath(const JobOptions& options) {
  if (!options.manifest.empty() || options.output.empty()) return options.manifest;
  fs::path output = options.output.lexically_normal();
  if (std::error_code ignored; output == "." || output.filename() == "..")
    output = fs::weakly_canonical(output, ignored);
  if (!output.has_filename()) output = output.parent_path();
  return output += ".manifest.jsonl";
}

absl::StatusOr<JobSummary> RunWith(const RequestValidator& validator, Client& client,
                                   const SignOptions& signing, const PublicKey& key,
                                   const JobOptions& options) {
  JobSummary summary{.manifest = ManifestPath(options)};
  std::error_code ignored;
  fs::path spool_folder =
      options.dry_run ? fs::temp_directory_path(ignored) : summary.manifest.parent_path();
  while (spool_folder.has_relative_path() && !fs::exists(spool_folder, ignored))
    spool_folder = spool_folder.parent_path();
  RNSIGN_ASSIGN(Sources sources,
                Sources::Open(options.inputs, {options.output, summary.manifest}, spool_folder));

  std::optional<Ledger> ledger;
  if (!options.output.empty()) {
    if (fs::weakly_canonical(fs::absolute(options.output), ignored) ==
        fs::weakly_canonical(fs::absolute(summary.manifest), ignored))
      return Invalid("the output and the manifest must be different files");
    RNSIGN_ASSIGN(auto output, options.folder ? Output::OpenFolder(options.output, summary.manifest)
                                              : Output::OpenFile(options.output));
    const auto adopt = [&](std::string_view der, Entry& entry) {
      const bool adopted = validator.form.Adopt(der, entry);
      if (adopted) Render(validator.form, validator.authority, options, entry);
      return adopted;
    };
    ledger.emplace(std::move(output), summary.manifest,
                   HeaderLine({sources.fingerprint(), validator.authority, validator.old_ca,
                               options.profile, signing.algorithm, options.chain, options.folder}),
                   adopt);
    RNSIGN_TRY(ledger->Recover());
    summary.earlier = ledger->past();
  }

  Stages stages(options, validator, options.dry_run ? nullptr : &*ledger, client, signing, key);
  RNSIGN_ASSIGN(Entries first, stages.Skip(sources, summary.earlier.total(),
                                           ledger ? ledger->bookmark() : Bookmark()));
  if (!options.dry_run) RNSIGN_TRY(ledger->StartWriting());
  if (absl::Status status = stages.Run(sources, std::move(first)); !status.ok()) {
    if (options.dry_run || absl::IsFailedPrecondition(status)) return status;
    return absl::Status(
        status.code(),
        absl::StrCat(status.message(), ". Run the same command again to finish the job"));
  }
  if (!options.dry_run) RNSIGN_TRY(ledger->CheckEnd());
  summary.now = stages.tally();
  return summary;
}

}  // namespace

absl::StatusOr<JobSummary> RunJob(Client& client, const SignOptions& signing,
                                  const JobOptions& options) {
  if (options.output.empty() && !options.dry_run) return Invalid("no output is named");
  const absl::Time now = absl::Now();
  RNSIGN_ASSIGN(const PublicKeyInfo info, client.GetPublicKey(signing.key, signing.key_version));
  RNSIGN_ASSIGN(const PublicKey key, ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
  RNSIGN_TRY(key.Allows(signing.algorithm));
  SignOptions pinned = signing;
  RNSIGN_TRY(HoldToKeyOf(info, pinned));

  RNSIGN_ASSIGN(const Authority authority, Authority::Load(options.ca_certificate, key, now));
  std::optional<CertificateFile> old_ca;
  if (!options.old_ca_certificate.empty()) {
    RNSIGN_ASSIGN(old_ca, CertificateFile::Load(options.old_ca_certificate));
  }
  const CertificateForm form(authority, options.profile, signing.algorithm, now);
  if (form.is_clamped()) {
    Log(Severity::kWarning, "the CA expires at ", form.validity().not_after,
        ", so the certificates' validity is clamped to end then too");
  }
  return RunWith({authority, options.profile, form, old_ca ? &*old_ca : nullptr, now}, client,
                 pinned, key, options);
}

}  // namespace rnsign::issue
