// Control flow, barriers, and exchanges between lanes.
#include "tests/ptxrun/interpreter/block.h"
#include "tests/ptxrun/interpreter/statement.h"

namespace ptxrun {
namespace {

Handler Branch(Statement& s) {
  s.Take("uni");
  s.instruction().flow = Flow::kBranch;
  return nullptr;
}

Handler Exit(Statement& s) {
  s.instruction().flow = Flow::kExit;
  return nullptr;
}

Handler Trap(Statement&) {
  return [](Warp&, const Instruction&, Mask) { Fail(Fault::kUndefined, "trap"); };
}

void TakeMembers(Statement& s) {
  s.Require({"sync"});
  s.In(32);
  s.instruction().flow = Flow::kMembers;
}

// This orders the whole warp's accesses, whatever the member mask.
void RunWarpBarrier(Warp& warp, const Instruction&, Mask) {
  SharedMemory::View view;
  warp.block.shared().Release(warp.index, view);
  warp.block.shared().Acquire(warp.index, view);
}

template <bool kWait>
void RunBarrier(Warp& warp, const Instruction& instruction, Mask mask) {
  const auto operand = [&](size_t i) {
    return warp.GetLane<uint32_t>(instruction.operands[i], std::countr_zero(mask));
  };
  const bool counted = instruction.operands.size() == 2;
  warp.block.Arrive(warp, operand(0), counted ? std::optional(operand(1)) : std::nullopt, kWait);
}

Handler Barrier(Statement& s) {
  if (s.Take("warp")) {
    TakeMembers(s);
    return RunWarpBarrier;
  }
  s.Take("cta");
  s.Take("aligned");
  const std::string_view kind = s.TakeOneOf({"sync", "arrive"});
  if (kind.empty()) s.Refuse("only .sync and .arrive are modelled");
  s.In(32);
  if (s.Elements() != 0) s.In(32);
  s.instruction().flow = Flow::kAligned;
  return kind == "sync" ? RunBarrier<true> : RunBarrier<false>;
}

enum class Mode : uint8_t { kIndex, kUp, kDown, kButterfly };

template <Mode kMode>
void RunShuffle(Warp& warp, const Instruction& instruction, Mask mask) {
  const Slot* slots = instruction.operands.data();
  Lanes<uint32_t> results;
  Lanes<bool> in_range;
  for (int lane = 0; lane < int{kLanes}; ++lane) {
    const auto b = static_cast<int>(warp.GetLane<uint32_t>(slots[3], lane) & 31);
    const auto c = static_cast<int>(warp.GetLane<uint32_t>(slots[4], lane) & 0x1f1f);
    const int segment = c >> 8 & 31;
    const int first = lane & segment;
    const int limit = first | (c & 31 & ~segment);
    int source = first | (b & ~segment);
    if (kMode == Mode::kUp) source = lane - b;
    if (kMode == Mode::kDown) source = lane + b;
    if (kMode == Mode::kButterfly) source = lane ^ b;
    in_range[lane] = kMode == Mode::kUp ? source >= limit : source <= limit;
    if (!in_range[lane]) source = lane;
    // What comes from a lane that takes no part is undefined, but only using it is wrong.
    const bool takes_part = (mask & warp.GetLane<Mask>(slots[5], lane)) >> source & 1;
    results[lane] = warp.GetLane<uint32_t>(slots[2], source) ^ (takes_part ? 0 : 0xbad5eed5);
  }
  warp.Set<uint32_t>(slots[0], results, mask);
  warp.Set<bool>(slots[1], in_range, mask);
}

Handler Shuffle(Statement& s) {
  s.Require({"b32"});
  s.Out(32);
  s.OptionalPredicateOut();
  for (int i = 0; i < 3; ++i) s.In(32);
  TakeMembers(s);
  if (s.Take("up")) return RunShuffle<Mode::kUp>;
  if (s.Take("down")) return RunShuffle<Mode::kDown>;
  if (s.Take("bfly")) return RunShuffle<Mode::kButterfly>;
  s.Require({"idx"});
  return RunShuffle<Mode::kIndex>;
}

enum class Tally : uint8_t { kBallot, kAny, kAll };

template <Tally kTally>
void RunVote(Warp& warp, const Instruction& instruction, Mask mask) {
  const Mask ayes = warp.GetPredicate(instruction.operands[1]);
  Lanes<uint32_t> results;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const Mask voters = mask & warp.GetLane<Mask>(instruction.operands[2], lane);
    results[lane] = ayes & voters;
    if (kTally == Tally::kAny) results[lane] = results[lane] != 0;
    if (kTally == Tally::kAll) results[lane] = results[lane] == voters;
  }
  warp.Set<uint32_t>(instruction.operands[0], results, mask);
}

Handler Vote(Statement& s) {
  s.Out(s.TakeType().bits);
  s.In(1);
  TakeMembers(s);
  if (s.Take("any")) return RunVote<Tally::kAny>;
  if (s.Take("all")) return RunVote<Tally::kAll>;
  s.Require({"ballot"});
  return RunVote<Tally::kBallot>;
}

}  // namespace

void AddWarpInstructions(Decoders& decoders) {
  decoders.insert({
      {"bar", Barrier},
      {"barrier", Barrier},
      {"bra", Branch},
      {"exit", Exit},
      {"ret", Exit},
      {"shfl", Shuffle},
      {"trap", Trap},
      {"vote", Vote},
  });
}

}  // namespace ptxrun
