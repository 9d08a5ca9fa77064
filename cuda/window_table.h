// A thread's words of each entry of a window table.
#pragma once

#include "core/constant_time.h"
#include "cuda/ptx.h"
#include "cuda/simt.h"

namespace rnsign::cuda {

// The part of a table that lies in a block's shared memory: the first `words` of each entry, a
// multiple of four, for each of the block's threads.
struct SharedPart {
  uint32_t words = 0;
  uint32_t threads = 0;
  uint32_t offset = 0;  // In bytes.
};

// Counts a loop's passes over a table. Given a fixed address, ptxas may read a local table once,
// before the loop, and spill the copy to a place that is never wiped. So the address takes in the
// count's top bit, which ptxas does not know to be 0.
struct Pass {
  RNSIGN_DEVICE void Next() { count = Unhoistable(count + 1); }
  RNSIGN_DEVICE uint32_t Zero() const { return count >> 31; }

  uint32_t count = 0;
};

// What is not in shared memory is in local memory, where lanes interleave and reads coalesce. Both
// outlive the kernel, hence the wipe.
template <uint32_t kEntries, uint32_t kEntryWords, SharedPart kShared = SharedPart{}>
class WindowTable {
  static_assert(kShared.words % 4 == 0 && kShared.words <= kEntryWords);

 public:
  static constexpr uint32_t kSharedBytes =
      kEntries * kShared.words * kShared.threads * sizeof(uint32_t);

  RNSIGN_DEVICE WindowTable() { Wipe(); }
  WindowTable(const WindowTable&) = delete;
  WindowTable& operator=(const WindowTable&) = delete;
  RNSIGN_DEVICE ~WindowTable() { Wipe(); }

  // Needs: a public entry.
  RNSIGN_DEVICE uint32_t& At(uint32_t entry, uint32_t word) {
    if (static_cast<int>(word) >= kSharedWords) return local_[entry][word - kSharedWords];
    // Threads interleave in fours of words, so that a load takes 16 bytes and no banks conflict.
    auto* fours = reinterpret_cast<Four*>(simt::SharedMemory() + kOffset);
    return fours[(entry * (kSharedWords / 4) + word / 4) * kThreads + simt::Thread()]
        .words[word % 4];
  }

  // Reads that word of every entry, and gives `otherwise` if `digit` names none. Secret: `digit`.
  RNSIGN_DEVICE uint32_t Select(uint32_t digit, uint32_t word, Pass pass, uint32_t otherwise = 0) {
    uint32_t found = otherwise;
    RNSIGN_UNROLL
    for (uint32_t entry = 0; entry < kEntries; ++entry) {
      const uint32_t zero = static_cast<int>(word) >= kSharedWords ? pass.Zero() : 0;
      found = SelectBits(MaskIfEqual(entry, digit), At(entry + zero, word), found);
    }
    return found;
  }

 private:
  // Device code cannot refer to the members of `kShared`.
  static constexpr int kSharedWords = kShared.words;
  static constexpr uint32_t kThreads = kShared.threads;
  static constexpr uint32_t kOffset = kShared.offset;

  struct alignas(16) Four {
    uint32_t words[4];
  };

  RNSIGN_DEVICE void Wipe() {
    RNSIGN_NO_UNROLL
    for (uint32_t entry = 0; entry < kEntries; ++entry) {
      RNSIGN_UNROLL
      for (uint32_t word = 0; word < kEntryWords; ++word) {
        static_cast<volatile uint32_t&>(At(entry, word)) = 0;
      }
    }
  }

  alignas(
      16) uint32_t local_[kEntries][kEntryWords > kSharedWords ? kEntryWords - kSharedWords : 1];
};

}  // namespace rnsign::cuda
