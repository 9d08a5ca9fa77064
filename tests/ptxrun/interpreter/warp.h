// The state of a warp. An instruction runs on all its active lanes at once.
#pragma once

#include <bit>
#include <cstring>
#include <type_traits>

#include "tests/ptxrun/interpreter/global_memory.h"
#include "tests/ptxrun/interpreter/kernel.h"
#include "tests/ptxrun/interpreter/wgmma_tracker.h"

namespace ptxrun {

class Block;

// What holds a T in a register. The bits above a narrower type mean nothing.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
using Lanes = std::array<Word<T>, kLanes>;

template <class Action>
void ForEachLane(Mask mask, const Action& action) {
  for (; mask != 0; mask &= mask - 1) action(static_cast<uint32_t>(std::countr_zero(mask)));
}

struct Warp {
  // Lanes that are at the same instruction.
  struct Path {
    uint32_t pc;
    Mask lanes;
    bool parked = false;  // Waiting for other lanes.
  };
  enum class Flag : uint8_t { kUnset, kCarry, kBorrow };

  template <class T>
  Lanes<T> Get(Slot slot) const {
    Lanes<T> values;
    std::memcpy(&values, &registers[slot], sizeof values);
    return values;
  }

  template <class T>
  Word<T> GetLane(Slot slot, uint32_t lane) const {
    using Aliased [[gnu::may_alias]] = Word<T>;
    return reinterpret_cast<const Aliased*>(&registers[slot])[lane];
  }

  template <class T>
  void Set(Slot slot, const Lanes<T>& values, Mask mask = kAllLanes) {
    auto* target = reinterpret_cast<std::byte*>(&registers[slot]);
    if (mask == kAllLanes) {
      std::memcpy(target, &values, sizeof values);
      return;
    }
    ForEachLane(mask, [&](uint32_t lane) {
      std::memcpy(target + lane * sizeof(Word<T>), &values[lane], sizeof(Word<T>));
    });
  }

  Mask GetPredicate(Slot slot) const {
    const Lanes<bool> values = Get<bool>(slot);
    Mask mask = 0;
    for (uint32_t lane = 0; lane < kLanes; ++lane) mask |= Mask{values[lane] != 0} << lane;
    return mask;
  }

  uint32_t Thread(uint32_t lane) const { return index * kLanes + lane; }

  struct alignas(64) Storage {
    uint32_t words[kLanes];
  };

  Block& block;
  uint32_t index;
  Mask live;
  std::vector<Storage> registers;
  Region local;  // Each lane's in turn.
  WgmmaTracker wgmma;
  std::vector<Path> paths;
  bool at_barrier = false;
  Lanes<bool> carry = {};
  Flag carry_holds = Flag::kUnset;
};

}  // namespace ptxrun
