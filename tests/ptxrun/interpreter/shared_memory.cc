#include "tests/ptxrun/interpreter/shared_memory.h"

#include <algorithm>

#include "tests/ptxrun/interpreter/global_memory.h"

namespace ptxrun {

SharedMemory::View::View() {
  ordered.fill(1);
  fenced.fill(1);
}

void SharedMemory::View::Merge(const View& other) {
  for (size_t warp = 0; warp < ordered.size(); ++warp) {
    ordered[warp] = std::max(ordered[warp], other.ordered[warp]);
    fenced[warp] = std::max(fenced[warp], other.fenced[warp]);
  }
}

SharedMemory::SharedMemory(size_t bytes, bool narrow_stores)
    : data_(bytes),
      shift_(narrow_stores ? 0 : 2),
      cells_((bytes >> shift_) + 1),
      tickets_(cells_.size()) {
  Poison(data_.data(), bytes);
}

bool SharedMemory::NoteNewRead(uint32_t thread, uint64_t address, uint32_t size, bool async) {
  bool written = true;
  Cell* cell = &cells_[(address - kBase) >> shift_];
  for (const Cell* last = cell + ((size - 1) >> shift_); cell <= last; ++cell) {
    written &= cell->write.clock != 0;
    if (Races(cell->write, thread)) FailRace(*cell, thread, "reads", cell->write, "wrote");
    if (async && cell->write.clock >= views_[thread / 32].fenced[cell->write.thread / 32]) {
      FailUnfenced(*cell);
    }
    if (cell->read.thread != thread) cell->other_read = cell->read;
    cell->read = {thread, false, now_};
    // Once two lanes have read it, a third can neither race nor add to what a writer would find.
    const bool whole_warp =
        cell->other_read.clock == now_ && cell->other_read.thread / 32U == thread / 32;
    if (written) tickets_[cell - cells_.data()] = Ticket(thread, async, whole_warp);
  }
  return written;
}

bool SharedMemory::NoteWrite(uint32_t thread, uint64_t address, uint32_t size, bool atomic) {
  bool written = true;
  Cell* cell = &cells_[(address - kBase) >> shift_];
  for (const Cell* last = cell + ((size - 1) >> shift_); cell <= last; ++cell) {
    written &= cell->write.clock != 0;
    if (!(atomic && cell->write.atomic) && Races(cell->write, thread)) {
      FailRace(*cell, thread, "writes", cell->write, "wrote");
    }
    for (const Stamp read : {cell->read, cell->other_read}) {
      if (Races(read, thread)) FailRace(*cell, thread, "writes", read, "read");
    }
    cell->write = {thread, atomic, now_};
    tickets_[cell - cells_.data()] = 0;
  }
  return written;
}

uint32_t SharedMemory::Tick() {
  if (++now_ >> 20 != 0) Unsupported("number of barriers in one block");
  return now_;
}

void SharedMemory::Release(uint32_t warp, View& barrier) {
  barrier.Merge(views_[warp]);
  barrier.ordered[warp] = Tick();
}

void SharedMemory::Acquire(uint32_t warp, const View& barrier) { views_[warp].Merge(barrier); }

void SharedMemory::FenceProxy(uint32_t warp) {
  View& view = views_[warp];
  for (size_t other = 0; other < view.fenced.size(); ++other) {
    view.fenced[other] = std::max(view.fenced[other], view.ordered[other]);
  }
  view.fenced[warp] = Tick();
}

void SharedMemory::FailRace(const Cell& cell, uint32_t thread, const char* action, Stamp earlier,
                            const char* earlier_action) const {
  Fail(Fault::kUndefined, "race on shared memory at offset ", (&cell - cells_.data()) << shift_,
       ": thread ", thread, " ", action, " what thread ", uint32_t{earlier.thread}, " ",
       earlier_action, ", with no barrier between");
}

void SharedMemory::FailUnfenced(const Cell& cell) const {
  Fail(Fault::kUndefined, "wgmma reads shared memory at offset ", (&cell - cells_.data()) << shift_,
       " with no fence.proxy.async since it was written");
}

}  // namespace ptxrun
