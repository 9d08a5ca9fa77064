// What a job reads: files of requests, a table, or the record.
#pragma once

#include <optional>
#include <vector>

#include "core/status.h"
#include "pki/issue/entry.h"

namespace rnsign::issue {

// Whole objects of one source, which can be decoded apart from the others.
struct Part {
  std::string_view source;
  bool is_pipe = false;
  bool starts_source = false;
  size_t lines_before = 0;
  double fraction_read = 0;
  absl::StatusOr<std::string> bytes = "";
  std::optional<Entry> decoded;  // In place of bytes, from a source that has found its objects.
};

inline constexpr size_t kMaxPartsAtOnce = 256;

class Inputs {
 public:
  virtual ~Inputs() = default;

  // A SHA-256 in hex, which is the same only for the same inputs.
  virtual const std::string& fingerprint() const = 0;

  // Gives a few hundred requests' worth, and nothing at the end. It gives only what went into the
  // fingerprint, and fails where a source has something else now.
  virtual absl::StatusOr<std::vector<Part>> Next() = 0;
  // Needs: the end has been reached.
  virtual void Rewind() = 0;
};

}  // namespace rnsign::issue
