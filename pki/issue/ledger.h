// Keeps a job's output and its manifest in step, so that it can stop anywhere and go on later.
//
// A record reaches the disk before its line does. After a crash the output may therefore hold
// records that the manifest lacks. Each is recognised when its request comes round again, and
// takes the place of the new certificate, which is never written. Only a part of a certificate,
// which nobody can have used, is ever removed.
#pragma once

#include <array>
#include <chrono>
#include <functional>

#include "core/file.h"
#include "pki/issue/manifest.h"
#include "pki/issue/output.h"

namespace rnsign::issue {

struct Tally {
  size_t& operator[](Outcome outcome) { return counts.at(static_cast<size_t>(outcome)); }
  size_t operator[](Outcome outcome) const { return counts.at(static_cast<size_t>(outcome)); }
  size_t total() const { return counts[0] + counts[1] + counts[2]; }

  std::array<size_t, 3> counts{};
};

// How far into the inputs earlier runs got. It counts objects apart from unreadable entries,
// because a later release may find such an entry readable, or only text.
struct Bookmark {
  size_t objects = 0;           // At least this many are past.
  std::string last_sha256;      // Of the last of those.
  size_t unreadable_after = 0;  // Entries that follow it.
};

class Ledger {
 public:
  // If the DER is the entry's certificate from an earlier run, makes the entry say so.
  using Adopter = std::function<bool(std::string_view der, Entry& entry)>;

  Ledger(std::unique_ptr<Output> output, std::filesystem::path manifest, std::string header,
         Adopter adopt);

  // Checks that what is there is this job's, and whole. Changes nothing.
  absl::Status Recover();
  const Tally& past() const { return past_; }
  const Bookmark& bookmark() const { return bookmark_; }

  absl::Status StartWriting();
  // Needs: entries in order, each with its manifest line.
  absl::Status Append(std::vector<Entry>& entries);
  // Makes all that was appended safe.
  absl::Status Commit();
  // Fails if the output holds more than the job's records.
  absl::Status CheckEnd();

 private:
  absl::Status OpenManifest();
  absl::Status Replay();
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
  Tally past_;
  Bookmark bookmark_;
  std::string pending_lines_;
  std::chrono::steady_clock::time_point next_commit_;
};

}  // namespace rnsign::issue
