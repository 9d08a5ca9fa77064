// One thread's access to memory in any state space, with all the checks.
#pragma once

#include <algorithm>

#include "tests/ptxrun/interpreter/block.h"

namespace ptxrun {

// Constant memory is laid out as global memory.
enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kParam };
enum class Action : uint8_t { kRead, kAsyncRead, kWrite, kAtomic };

namespace internal {

template <Space kSpace>
std::string Describe(Block& block, uint64_t address) {
  if (kSpace == Space::kGlobal) return block.launch().memory->Describe(address);
  if (kSpace == Space::kShared) {
    return Cat("shared memory at offset ", address - SharedMemory::kBase);
  }
  return Cat(kSpace == Space::kLocal ? "local memory" : "parameters", " at offset ", address);
}

template <Space kSpace>
[[gnu::always_inline]] inline Bytes Find(Warp& warp, uint32_t lane, uint64_t address, size_t size) {
  Launch& launch = warp.block.launch();
  if (kSpace == Space::kGlobal) return launch.memory->Find(launch.gpu, address, size);
  const size_t limit =
      kSpace == Space::kLocal ? launch.kernel->local_bytes : launch.parameters.size();
  if (address >= limit || size > limit - address) return {};
  if (kSpace == Space::kParam) return {&launch.parameters[address], nullptr};
  return {&warp.local.data[lane * limit + address], &warp.local.written[lane * limit + address]};
}

}  // namespace internal

// The address must be aligned to kSize, or to 16 if that is less. Needs: kSize is a power of two,
// and at most 16 outside shared memory.
template <Space kSpace, Action kAction, uint32_t kSize>
[[gnu::always_inline]] inline std::byte* Access(Warp& warp, uint32_t lane, uint64_t address) {
  if constexpr (kSpace == Space::kGeneric) {
    const uint64_t offset = address & ((uint64_t{1} << kWindowShift) - 1);
    switch (address >> kWindowShift) {
      case kSharedWindow:
        return Access<Space::kShared, kAction, kSize>(warp, lane, offset);
      case kLocalWindow:
        return Access<Space::kLocal, kAction, kSize>(warp, lane, offset);
      default:
        return Access<Space::kGlobal, kAction, kSize>(warp, lane, address);
    }
  } else {
    constexpr bool kWrites = kAction == Action::kWrite || kAction == Action::kAtomic;
    Block& block = warp.block;
    const uint32_t thread = warp.Thread(lane);
    if (address % std::min(kSize, 16U) != 0) [[unlikely]] {
      Fail(Fault::kMisaligned, "thread ", thread, " makes a misaligned access of ", kSize,
           " bytes: ", internal::Describe<kSpace>(block, address));
    }
    std::byte* data = nullptr;
    bool written = true;
    if constexpr (kSpace == Space::kShared) {
      SharedMemory& shared = block.shared();
      data = shared.Data(thread, address, kSize);
      written = kWrites ? shared.NoteWrite(thread, address, kSize, kAction == Action::kAtomic)
                        : shared.NoteRead(thread, address, kSize, kAction == Action::kAsyncRead);
    } else {
      const Bytes bytes = internal::Find<kSpace>(warp, lane, address, kSize);
      if (!bytes.data) [[unlikely]] {
        Fail(Fault::kIllegalAddress, "thread ", thread,
             " is out of bounds: ", internal::Describe<kSpace>(block, address));
      }
      data = bytes.data;
      if (bytes.written) {
        written = std::memcmp(bytes.written, "\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1", kSize) == 0;
        if (kWrites) std::memset(bytes.written, 1, kSize);
      }
    }
    if (kAction != Action::kWrite && !written && block.FirstUnwrittenRead()) [[unlikely]] {
      block.ReportUnwrittenRead(thread, internal::Describe<kSpace>(block, address));
    }
    return data;
  }
}

// The address of each lane. The base is the instruction's first input.
inline Lanes<uint64_t> LaneAddresses(const Warp& warp, const Instruction& instruction, bool wide) {
  const Slot base = instruction.operands[instruction.outputs];
  Lanes<uint64_t> addresses;
  if (wide) {
    addresses = warp.Get<uint64_t>(base);
    for (uint64_t& address : addresses) address += instruction.immediate;
  } else {
    const Lanes<uint32_t> narrow = warp.Get<uint32_t>(base);
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      addresses[lane] = static_cast<uint32_t>(narrow[lane] + instruction.immediate);
    }
  }
  return addresses;
}

}  // namespace ptxrun
