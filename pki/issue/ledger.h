// Keeps a job's output and its manifest in step, so that it can stop anywhere and go on later.
//
// A record reaches the disk before its line does. After a crash the output may therefore hold
// records that the manifest lacks. Each is recognised when its request comes round again, and
// takes the place of the new certificate, which is never written. Only a part of a certificate,
// which nobody can have used, is ever removed.
#pragma once

#include <chrono>
#include <functional>

#include "core/file.h"
#include "pki/issue/history.h"
#include "pki/issue/output.h"

namespace rnsign::issue {

class Ledger {
 public:
  // If the DER is the entry's certificate from an earlier run, makes the entry say so.
  using Adopter = std::function<bool(std::string_view der, Entry& entry)>;

  Ledger(std::unique_ptr<Output> output, std::filesystem::path manifest);

  // Locks the manifest, and gives what it has settled.
  absl::StatusOr<PastJob> Open();
  // Checks that what is there is that header's job's, and whole. Changes nothing.
  // Another job is replaced if its output is empty, unless it `has_issued` all the same.
  absl::Status Recover(std::string header, bool with_other_inputs, bool has_issued);
  // The header that the manifest has from then on.
  const std::string& header() const { return header_; }
  const History& history() const { return history_; }
  bool has_manifest() const { return manifest_.has_value(); }
  bool has_other_inputs() const { return has_other_inputs_; }

  absl::Status StartWriting(Adopter adopt);
  // Needs: entries in order, each with its manifest line.
  absl::Status Append(std::vector<Entry>& entries);
  // Makes all that was appended safe.
  absl::Status Commit();
  // Fails if the output holds more than the job's records.
  absl::Status CheckEnd();

 private:
  absl::Status OpenManifest();
  absl::Status Replay(bool with_other_inputs, bool has_issued);
  absl::Status ReplayEntry(std::string_view line, std::string_view difference);
  absl::Status Place(Entry& entry);
  absl::Status Foreign(const std::string& file) const;
  absl::Status OtherJob(std::string_view difference) const;

  std::unique_ptr<Output> output_;
  std::filesystem::path manifest_path_;
  std::string header_;
  Adopter adopt_;

  std::optional<File> manifest_;
  size_t manifest_bytes_ = 0;  // Of its whole lines, if they are this job's.
  History history_;
  bool has_other_inputs_ = false;
  std::map<size_t, std::string> unrecorded_;  // Files of the output, by index.
  std::string pending_lines_;
  std::chrono::steady_clock::time_point next_commit_;
};

}  // namespace rnsign::issue
