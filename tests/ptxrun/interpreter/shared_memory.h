// A block's shared memory. It finds races by stamping each access with a clock that ticks at every
// barrier and fence, so the order in which the interpreter happens to run warps does not matter.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {

class SharedMemory {
 public:
  // From sm_80 on the system keeps the first kilobyte, so no kernel may assume address 0.
  static constexpr uint32_t kBase = 1024;

  // For each warp, the time before which its accesses are ordered, and have passed a proxy fence.
  struct View {
    View();
    void Merge(const View& other);
    std::array<uint32_t, 32> ordered, fenced;
  };

  // Accesses are tracked by the word, which is exact unless there are `narrow_stores`.
  SharedMemory(size_t bytes, bool narrow_stores);

  std::byte* Data(uint32_t thread, uint64_t address, uint32_t size) {
    if (address < kBase || address - kBase + size > data_.size()) {
      Fail(Fault::kIllegalAddress, "thread ", thread, " is out of bounds: shared memory at offset ",
           static_cast<int64_t>(address - kBase), " of ", data_.size(), " bytes");
    }
    return &data_[address - kBase];
  }

  // Tells if all of it has been written. `async` is for wgmma, which also needs a proxy fence.
  [[gnu::always_inline]] bool NoteRead(uint32_t thread, uint64_t address, uint32_t size,
                                       bool async) {
    const uint32_t own = Ticket(thread, async, /*whole_warp=*/false);
    const uint32_t warps = Ticket(thread, async, /*whole_warp=*/true);
    const uint32_t* tickets = &tickets_[(address - kBase) >> shift_];
    uint32_t is_new = shift_ == 0;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < (size + 3) / 4; ++i)
      is_new |= std::min(tickets[i] ^ own, tickets[i] ^ warps);
    return is_new == 0 || NoteNewRead(thread, address, size, async);
  }

  // Tells if all of it had been written before.
  bool NoteWrite(uint32_t thread, uint64_t address, uint32_t size, bool atomic = false);

  // What a warp did before it released a barrier is ordered before what follows an acquire.
  void Release(uint32_t warp, View& barrier);
  void Acquire(uint32_t warp, const View& barrier);
  void FenceProxy(uint32_t warp);

 private:
  struct Stamp {
    uint32_t thread : 10 = 0;
    uint32_t atomic : 1 = 0;
    uint32_t clock : 21 = 0;  // 0 for never.
  };
  struct Cell {
    Stamp write, read;
    Stamp other_read;  // The latest by another thread than `read`.
  };

  bool Races(Stamp earlier, uint32_t thread) const {
    return earlier.clock >= views_[thread / 32].ordered[earlier.thread / 32] &&
           earlier.thread != thread;
  }
  // Names a read that has been checked and stamped, and so can be repeated at no cost.
  uint32_t Ticket(uint32_t thread, bool async, bool whole_warp) const {
    return now_ << 12 | async << 11 | (whole_warp ? 1024 + thread / 32 : thread);
  }
  bool NoteNewRead(uint32_t thread, uint64_t address, uint32_t size, bool async);
  uint32_t Tick();
  [[noreturn]] void FailRace(const Cell& cell, uint32_t thread, const char* action, Stamp earlier,
                             const char* earlier_action) const;
  [[noreturn]] void FailUnfenced(const Cell& cell) const;

  std::vector<std::byte> data_;
  int shift_;
  std::vector<Cell> cells_;
  std::vector<uint32_t> tickets_;  // For each cell, or 0.
  uint32_t now_ = 1;
  std::array<View, 32> views_;
};

}  // namespace ptxrun
