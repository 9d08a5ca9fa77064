// Finds the rows of a table that have the same text as an earlier one, by 64 bits of its hash.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "core/listing.h"
#include "core/short_hash.h"
#include "core/text.h"

namespace rnsign::issue {

class Repeats {
 public:
  const Listing& found() const { return found_; }

  // `label` goes into the message.
  void Add(std::string_view text, size_t row, std::string_view label = "") {
    const auto [first, is_new] = rows_.try_emplace(ShortHash(text), row);
    if (is_new) return;
    found_.Add(absl::StrCat("rows ", first->second, " and ", row,
                            label.empty() ? "" : " (" + Quote(label) + ")"));
  }

 private:
  absl::flat_hash_map<uint64_t, size_t> rows_;
  Listing found_;
};

}  // namespace rnsign::issue
