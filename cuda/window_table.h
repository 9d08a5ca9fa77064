// A thread's words of each entry of a window table.
#pragma once

#include "core/constant_time.h"

namespace rnsign::cuda {

// Too large for registers, so it lies in local memory, where lanes interleave and reads coalesce.
// Local memory outlives the kernel, hence the wipe.
template <uint32_t kEntries, uint32_t kEntryWords>
class LocalTable {
 public:
  RNSIGN_DEVICE LocalTable() { Wipe(); }
  LocalTable(const LocalTable&) = delete;
  LocalTable& operator=(const LocalTable&) = delete;
  RNSIGN_DEVICE ~LocalTable() { Wipe(); }

  // `entry` is public.
  RNSIGN_DEVICE uint32_t& At(uint32_t entry, uint32_t word) { return words_[entry][word]; }

  // Reads that word of every entry. Secret: `digit`.
  RNSIGN_DEVICE uint32_t Select(uint32_t digit, uint32_t word) const {
    uint32_t found = 0;
    RNSIGN_UNROLL
    for (uint32_t entry = 0; entry < kEntries; ++entry) {
      found |= words_[entry][word] & MaskIfEqual(entry, digit);
    }
    return found;
  }

 private:
  RNSIGN_DEVICE void Wipe() {
    RNSIGN_NO_UNROLL
    for (auto& entry : words_) {
      RNSIGN_UNROLL
      for (volatile uint32_t& word : entry) word = 0;
    }
  }

  alignas(16) uint32_t words_[kEntries][kEntryWords];
};

}  // namespace rnsign::cuda
