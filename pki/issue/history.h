// What a manifest says of earlier runs, in 40 bytes for each of its lines.
#pragma once

#include <absl/numeric/int128.h>

#include <array>
#include <deque>

#include "pki/issue/manifest.h"

namespace rnsign::issue {

struct Tally {
  size_t& operator[](Outcome outcome) { return counts.at(static_cast<size_t>(outcome)); }
  size_t operator[](Outcome outcome) const { return counts.at(static_cast<size_t>(outcome)); }
  size_t total() const { return counts[0] + counts[1] + counts[2]; }

  std::array<size_t, 3> counts{};
};

// The first half of an entry's `sha256`. It is 0 for one that could not be read.
using RequestId = absl::uint128;
RequestId IdOfRequest(std::string_view sha256);
// The same for "a.csr", "./a.csr" and its whole path.
size_t IdOfSource(std::string_view name);
// The same in any ASCII case.
size_t IdOfFile(std::string_view name);

struct History {
  struct Line {
    RequestId request;
    size_t source;
    uint32_t position;
    Outcome outcome;
  };

  void Add(const PastEntry& entry);

  std::deque<Line> lines;    // The first has the index 1.
  std::deque<size_t> files;  // One for each of those.
  std::string last_serial;   // As text.
  Tally tally;
  bool has_retries = false;
  bool has_last = false;  // Whether the first inputs were read to their end.
};

}  // namespace rnsign::issue
