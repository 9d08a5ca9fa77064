// The lines of a manifest: JSON, first a header that says which job it is, and then one for each
// entry. docs/certificates.md describes the format.
#pragma once

#include <string>

#include "pki/issue/due.h"
#include "pki/issue/entry.h"
#include "pki/issue/table/row_templates.h"
#include "pki/issue/terms.h"

namespace rnsign::issue {

// How every manifest starts.
inline constexpr std::string_view kManifestStart = R"({"format":"rnsign-manifest")";
// By default, a manifest has its output's name and this.
inline constexpr std::string_view kManifestSuffix = ".manifest.jsonl";
inline constexpr size_t kMaxManifestLineBytes = size_t{1} << 20;

// All that decides what a job writes.
struct JobIdentity {
  std::string_view inputs_sha256;
  const Terms& terms;
  bool chain;
  bool folder;
  const TemplateTexts* templates;  // Null without a table.
  const DueSelection* due;         // Null unless the record chooses the inputs.
  std::string_view id;             // Tells it from its like in the record, if it has one.
};

// What the first run of a job settled, which later runs take from its header.
struct PastJob {
  static absl::StatusOr<PastJob> Read(std::string_view header);

  std::string header;
  Rules rules = Rules::kCurrent;
  std::string id;
  std::optional<DueSelection> due;
  bool has_folder = false;
};

std::string HeaderLine(const JobIdentity& job);
// Says how the job of the stored header differs from that of ours, or gives "" if it is the same.
absl::StatusOr<std::string> CompareHeaders(std::string_view stored, std::string_view ours);
// What that gives if nothing but the inputs differs.
inline constexpr std::string_view kOtherInputs =
    "other inputs, or a file of them has been changed, added or removed";

// An entry that is to be issued, and has no record, is one of a dry run.
std::string EntryLine(const Entry& entry);

// What resuming a job needs of an entry's line.
struct PastEntry {
  static absl::StatusOr<PastEntry> Read(std::string_view line);

  size_t index = 0;
  Outcome outcome = Outcome::kRefused;
  std::string sha256;
  std::string file;
  size_t output_bytes = 0;
  std::string output_sha256;
  std::string source;
  size_t position = 0;
  bool is_retry = false, is_last = false;
  std::string serial, renews;
};

}  // namespace rnsign::issue
