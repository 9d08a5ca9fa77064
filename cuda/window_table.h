// A thread's words of each entry of a window table.
#pragma once

#include "core/constant_time.h"
#include "cuda/simt.h"

namespace rnsign::cuda {

// In local memory, where lanes interleave and reads coalesce.
template <uint32_t kEntryCount, uint32_t kWordCount>
class LocalWords {
 public:
  static constexpr uint32_t kEntries = kEntryCount;
  static constexpr uint32_t kEntryWords = kWordCount;

  RNSIGN_DEVICE uint32_t& At(uint32_t entry, uint32_t word) { return words_[entry][word]; }

 private:
  alignas(16) uint32_t words_[kEntries][kEntryWords];
};

// In the block's shared memory, interleaved in fours of words so that no banks conflict.
template <uint32_t kEntryCount, uint32_t kWordCount, uint32_t kThreads>
class SharedWords {
 public:
  static constexpr uint32_t kEntries = kEntryCount;
  static constexpr uint32_t kEntryWords = kWordCount;

  struct alignas(16) Memory {
    uint32_t words[kEntries][kEntryWords / 4][kThreads][4];
  };

  RNSIGN_DEVICE explicit SharedWords(Memory& memory) : memory_(memory) {}

  RNSIGN_DEVICE uint32_t& At(uint32_t entry, uint32_t word) {
    return memory_.words[entry][word / 4][simt::Thread()][word % 4];
  }

 private:
  Memory& memory_;
};

// `At` takes a public entry. Both kinds of memory outlive the kernel, hence the wipe.
template <class Words>
class WindowTable : public Words {
 public:
  template <class... Place>
  RNSIGN_DEVICE explicit WindowTable(Place&... place) : Words(place...) {
    Wipe();
  }
  WindowTable(const WindowTable&) = delete;
  WindowTable& operator=(const WindowTable&) = delete;
  RNSIGN_DEVICE ~WindowTable() { Wipe(); }

  // Reads that word of every entry, and gives `otherwise` if `digit` names none. Secret: `digit`.
  RNSIGN_DEVICE uint32_t Select(uint32_t digit, uint32_t word, uint32_t otherwise = 0) {
    uint32_t found = otherwise;
    RNSIGN_UNROLL
    for (uint32_t entry = 0; entry < Words::kEntries; ++entry) {
      found = rnsign::Select(MaskIfEqual(entry, digit), this->At(entry, word), found);
    }
    return found;
  }

 private:
  RNSIGN_DEVICE void Wipe() {
    RNSIGN_NO_UNROLL
    for (uint32_t entry = 0; entry < Words::kEntries; ++entry) {
      RNSIGN_UNROLL
      for (uint32_t word = 0; word < Words::kEntryWords; ++word) {
        static_cast<volatile uint32_t&>(this->At(entry, word)) = 0;
      }
    }
  }
};

}  // namespace rnsign::cuda
