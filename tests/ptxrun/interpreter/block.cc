#include "tests/ptxrun/interpreter/block.h"

#include <algorithm>
#include <utility>

namespace ptxrun {
namespace {

// Adds a path, and joins it to any other at the same instruction.
void Rejoin(Warp& warp, const Warp::Path& path) {
  if (path.lanes == 0) return;
  const auto other = std::ranges::find(warp.paths, path.pc, &Warp::Path::pc);
  if (other == warp.paths.end()) {
    warp.paths.push_back(path);
  } else {
    *other = {path.pc, other->lanes | path.lanes};
  }
}

// The lanes that must execute an instruction together with those of `mask`.
Mask Partners(const Warp& warp, const Instruction& instruction, Mask mask) {
  if (instruction.flow == Flow::kAligned) return warp.live;
  const Lanes<Mask> members = warp.Get<Mask>(instruction.operands.back());
  Mask partners = 0;
  Mask named = 0;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    partners |= members[lane] & -(mask >> lane & 1);
    named |= members[lane] & 1U << lane;
  }
  if (mask & ~named) Fail(Fault::kUndefined, "a lane is missing from its own member mask");
  return partners & warp.live;
}

}  // namespace

void Run(Launch& launch) {
  ++launch.kernel->launches;
  for (uint32_t z = 0; z < launch.grid_size[2]; ++z) {
    for (uint32_t y = 0; y < launch.grid_size[1]; ++y) {
      for (uint32_t x = 0; x < launch.grid_size[0]; ++x) Block(launch, {x, y, z}).Run();
    }
  }
}

Block::Block(Launch& launch, const Dim& index)
    : launch_(launch),
      kernel_(*launch.kernel),
      index_(index),
      threads_(launch.block_size[0] * launch.block_size[1] * launch.block_size[2]),
      shared_(kernel_.static_shared_bytes + launch.dynamic_shared_bytes,
              kernel_.has_narrow_shared_stores),
      current_(kernel_.code.data()),
      reported_(kernel_.code.size()) {
  for (uint32_t warp = 0; warp * kLanes < threads_; ++warp) AddWarp(warp);
}

void Block::AddWarp(uint32_t index) {
  const Mask live = kAllLanes >> (kLanes - std::min(kLanes, threads_ - index * kLanes));
  Warp& warp = warps_.emplace_back(Warp{.block = *this,
                                        .index = index,
                                        .live = live,
                                        .registers = std::vector<Warp::Storage>(kernel_.slots),
                                        .local = Region(kLanes * kernel_.local_bytes),
                                        .wgmma = WgmmaTracker(kernel_.slots),
                                        .paths = {{0, live}}});
  Poison(warp.registers.data(), kernel_.slots * sizeof(Warp::Storage));
  for (const auto& [slot, wide, value] : kernel_.constants) {
    Lanes<uint64_t> wide_values;
    Lanes<uint32_t> values;
    wide_values.fill(value);
    values.fill(value);
    wide ? warp.Set<uint64_t>(slot, wide_values) : warp.Set<uint32_t>(slot, values);
  }
  const Dim& size = launch_.block_size;
  for (const auto& [slot, value, axis] : kernel_.specials) {
    Lanes<uint32_t> values;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const uint32_t i = warp.Thread(lane);
      const Dim thread = {i % size[0], i / size[0] % size[1], i / size[0] / size[1]};
      values[lane] = value({thread, size, index_, launch_.grid_size, i}, axis);
    }
    warp.Set<uint32_t>(slot, values);
  }
}

void Block::Run() {
  try {
    for (bool progress = true; std::exchange(progress, false);) {
      for (Warp& warp : warps_) {
        if (warp.live == 0 || warp.at_barrier) continue;
        RunWarp(warp);
        progress = true;
      }
    }
    CheckNobodyWaits();
    CheckWarpgroups();
  } catch (Fault& fault) {
    fault.message += Cat("; block (", index_[0], ",", index_[1], ",", index_[2], ") of ",
                         kernel_.Locate(*current_));
    throw;
  }
}

// Diverged lanes take one step at a time, the earliest first, so that they meet again soon.
void Block::RunWarp(Warp& warp) {
  while (warp.live != 0 && !warp.at_barrier) {
    const auto next = std::ranges::min_element(
        warp.paths, {}, [](const Warp::Path& path) { return std::pair(path.parked, path.pc); });
    Warp::Path path = *next;
    if (path.parked) {
      current_ = &kernel_.code[path.pc];
      Fail(Fault::kUndefined, "divergence: lanes ", Hex{path.lanes}, " of warp ", warp.index,
           " wait for lanes that are elsewhere");
    }
    warp.paths.erase(next);
    while (Step(warp, path) && warp.paths.empty()) continue;
    Rejoin(warp, path);
  }
}

// Tells if the path can go on.
inline bool Block::Step(Warp& warp, Warp::Path& path) {
  const Instruction& instruction = kernel_.code[path.pc];
  current_ = &instruction;
  Mask mask = path.lanes;
  if (instruction.guard != kNoSlot) {
    mask &= warp.GetPredicate(instruction.guard) ^ (instruction.guard_negated ? kAllLanes : 0);
  }
  if (instruction.flow >= Flow::kMembers && mask != 0 &&
      (Partners(warp, instruction, mask) & ~mask) != 0) {
    path.parked = true;
    return false;
  }
  ++kernel_.executed[path.pc++];
  if (mask == 0) return true;

  if (instruction.flow == Flow::kBranch) {
    if (mask != path.lanes) Rejoin(warp, {path.pc, path.lanes & ~mask});
    path = {static_cast<uint32_t>(instruction.immediate), mask};
    return true;
  }
  if (instruction.flow == Flow::kExit) {
    if (!warp.wgmma.idle()) Fail(Fault::kUndefined, "exit before wait_group");
    warp.live &= ~mask;
    path.lanes &= ~mask;
    for (Warp::Path& other : warp.paths) other.parked = false;
    return false;
  }
  if (kernel_.uses_wgmma && !instruction.is_wgmma) warp.wgmma.Observe(instruction);
  instruction.run(warp, instruction, mask);
  return !warp.at_barrier;
}

void Block::Arrive(Warp& warp, uint32_t id, std::optional<uint32_t> threads, bool wait) {
  if (id >= kBarriers) Fail(Fault::kUndefined, "there is no barrier ", id);
  if (threads && *threads % kLanes != 0) Fail(Fault::kUndefined, "a barrier counts whole warps");
  Barrier& barrier = barriers_[id];
  if (barrier.arrived == 0) {
    barrier.first = current_;
    barrier.threads = threads;
  }
  if (barrier.threads != threads || (!threads && barrier.first != current_)) {
    Fail(Fault::kUndefined, "barrier divergence: another warp is at PTX line ",
         barrier.first->ptx_line);
  }
  shared_.Release(warp.index, barrier.view);
  barrier.arrived += threads ? kLanes : std::popcount(warp.live);
  warp.at_barrier = wait;
  if (wait) barrier.waiting.push_back(&warp);
  if (barrier.arrived < threads.value_or(threads_)) return;
  if (!threads) CheckWarpgroups();
  for (Warp* waiting : barrier.waiting) {
    shared_.Acquire(waiting->index, barrier.view);
    waiting->at_barrier = false;
  }
  barrier = {};
}

void Block::CheckWarpgroups() const {
  for (const Warp& warp : warps_) {
    if (warp.wgmma.history() != warps_[warp.index / 4 * 4].wgmma.history()) {
      Fail(Fault::kUndefined, "divergence: warp ", warp.index,
           " has not issued the same wgmma as the rest of its warpgroup");
    }
  }
}

void Block::CheckNobodyWaits() {
  for (const Barrier& barrier : barriers_) {
    if (barrier.waiting.empty()) continue;
    current_ = barrier.first;
    Fail(Fault::kUndefined, "barrier divergence: only ", barrier.arrived, " of ",
         barrier.threads.value_or(threads_), " threads arrive");
  }
}

bool Block::FirstUnwrittenRead() {
  auto reported = reported_[current_ - kernel_.code.data()];
  const bool first = !reported;
  reported = true;
  return first;
}

void Block::ReportUnwrittenRead(uint32_t thread, const std::string& what) {
  // Unrolled copies of one line of source are reported once.
  ReportUnwritten(Cat(what, ", by thread ", thread),
                  current_->source < 0 ? kernel_.Locate(*current_)
                                       : kernel_.name + " at " + kernel_.SourceLines(*current_));
}

}  // namespace ptxrun
