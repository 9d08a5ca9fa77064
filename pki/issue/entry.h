// One request, on its way from its file to its line in the manifest.
#pragma once

#include <absl/strings/str_cat.h>

#include <memory>
#include <string>
#include <vector>

#include "core/text.h"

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

  // As in "'a.pem' #2 (line 9)".
  std::string Place() const {
    return absl::StrCat(source == "-" ? "standard input" : Quote(source), " #", position, " (line ",
                        line, ")");
  }

  // From the input. All numbers start at 1.
  size_t index = 0;  // In the job.
  std::string_view source;
  size_t position = 0;  // In the source.
  size_t line = 0;
  bool starts_source = false;
  bool is_last = false;      // Of all the inputs.
  double fraction_read = 0;  // Of the job's input.
  std::string der;           // Dropped once it has been read.
  std::string sha256;        // Of that, in hex; empty if it was not there to hash.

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

  std::string file;    // Its name, in an output folder.
  std::string record;  // What goes into the output.
  std::string manifest_line;
};

}  // namespace rnsign::issue
