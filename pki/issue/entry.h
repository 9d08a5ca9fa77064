// One request, on its way from its file to its line in the manifest.
#pragma once

#include <absl/strings/str_cat.h>

#include <memory>
#include <string>
#include <vector>

#include "core/text.h"
#include "pki/issue/assignment.h"
#include "pki/record/summary.h"
#include "pki/x509/serial.h"

namespace rnsign::issue {

enum class Outcome : uint8_t { kIssued, kRefused, kSkipped };

// Two times, in the forms that every certificate of a run shares.
struct Validity {
  std::string der;
  std::string not_before, not_after;
};

struct Entry {
  void Reject(std::string_view why, Outcome how = Outcome::kRefused) {
    outcome = how;
    reason = why;
  }

  bool needs_signature() const { return outcome == Outcome::kIssued && !is_adopted; }

  // As in "'a.pem' #2 (line 9)".
  std::string Place() const {
    const std::string name = source == "-" ? "standard input" : Quote(source);
    if (row != 0) return absl::StrCat(name, " row ", row);
    if (line == 0) return absl::StrCat(name, " serial ", x509::SerialText(old_serial));
    return absl::StrCat(name, " #", position, " (line ", line, ")");
  }

  // From the input. All numbers start at 1.
  size_t index = 0;  // In the job.
  std::string_view source;
  size_t position = 0;       // In the source.
  size_t line = 0, row = 0;  // A table has rows in place of lines, and the record has neither.
  bool starts_source = false;
  bool is_last = false;      // Of all the inputs.
  double fraction_read = 0;  // Of the job's input.
  std::string der;           // Dropped once it has been read.
  std::string sha256;        // Of that, in hex; empty if it was not there to hash.
  std::shared_ptr<const Assignment> assignment;  // Dropped with it.
  std::string old_issuer, old_serial;            // Of the certificate that it renews.

  Outcome outcome = Outcome::kIssued;
  std::string reason;
  std::vector<std::string> warnings;
  bool is_retry = false;     // Whether --retry-refused brought it into a job that had begun.
  bool is_recorded = false;  // Whether the manifest has its line already, under `index`.

  // The rest is for one that is issued.
  std::string subject;
  std::vector<std::string> names;
  bool is_for_servers = false;
  std::string own_fields;  // The DER of the certificate's fields from the subject on.
  std::string serial;
  std::shared_ptr<const Validity> validity;
  std::string digest;  // Of the certificate's body.
  std::string signature;
  bool is_adopted = false;  // Whether an earlier run made its certificate.
  // The next two are for the record.
  std::string key_sha256;
  std::shared_ptr<const record::Summary> summary;

  std::string file;    // Its name, in an output folder.
  std::string record;  // What goes into the output.
  std::string manifest_line;
};

}  // namespace rnsign::issue
