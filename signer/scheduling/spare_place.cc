#include "signer/scheduling/spare_place.h"

#include <algorithm>

namespace rnsign {

bool SparePlace::Ask(uint64_t caller, size_t rows, Time now) {
  std::erase_if(line_, [&](const Claim& claim) { return now - claim.renewed > kPatience; });
  const auto own = std::ranges::find(line_, caller, &Claim::caller);
  if (own != line_.end() && rows < own->rows) return false;
  if (!is_occupied_ && own == line_.begin()) return true;  // It is first, or the line is empty.
  if (own != line_.end()) {
    *own = {caller, rows, now};
    return false;
  }
  line_.push_back({caller, rows, now});
  if (line_.size() > kMaxLine) {
    const auto smallest = std::ranges::min_element(line_.rbegin(), line_.rend(), {}, &Claim::rows);
    line_.erase(std::prev(smallest.base()));
  }
  return false;
}

void SparePlace::LeaveLine(uint64_t caller, size_t rows) {
  std::erase_if(line_,
                [&](const Claim& claim) { return claim.caller == caller && claim.rows <= rows; });
}

}  // namespace rnsign
