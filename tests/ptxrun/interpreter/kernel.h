// A kernel, decoded and ready to run.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/ptxrun/interpreter/module.h"

namespace ptxrun {

inline constexpr uint32_t kLanes = 32;

using Mask = uint32_t;  // A bit for each lane.
inline constexpr Mask kAllLanes = ~Mask{0};

// A place in a warp's register file, with 32 bits for each lane. A 64-bit register takes two.
// Immediates, addresses of variables and special registers have slots too.
using Slot = uint32_t;
inline constexpr Slot kNoSlot = ~Slot{0};

struct Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&, Mask);

// What the scheduler has to know of an instruction.
enum class Flow : uint8_t {
  kPlain,
  kBranch,  // To `immediate`.
  kExit,
  kMembers,  // Waits for the lanes that its last operand names.
  kAligned,  // Waits for the whole warp.
};

struct Instruction {
  Handler run = nullptr;
  std::vector<Slot> operands;  // Outputs, then inputs.
  uint64_t immediate = 0;
  Slot guard = kNoSlot;
  bool guard_negated = false;
  Flow flow = Flow::kPlain;
  uint8_t outputs = 0;
  bool is_wgmma = false;
  std::array<uint8_t, 4> variant = {};  // For the handler's own use.
  int ptx_line = 0;
  int source = -1;  // In `Kernel::sources`.
  std::string_view opcode;
};

using Dim = std::array<uint32_t, 3>;

struct ThreadPlace {
  Dim thread, block_size, block, grid_size;
  uint32_t index;  // In the block.
};

struct Kernel {
  struct Constant {
    Slot slot;
    bool wide;
    uint64_t value;
  };
  struct Special {
    Slot slot;
    uint32_t (*value)(const ThreadPlace&, int axis);
    int axis;
  };
  struct Source {
    uint64_t file, line;
    int inlined_at;
  };

  // Names the kernel, and the instruction's lines in the PTX and in the source.
  std::string Locate(const Instruction& instruction) const;
  std::string SourceLines(const Instruction& instruction) const;

  const Module* module;
  const Entry* entry;
  std::string name;  // Demangled and shortened.
  std::vector<Instruction> code;
  std::vector<Source> sources;

  Slot slots = 0;
  std::vector<Constant> constants;
  std::vector<Special> specials;
  std::vector<size_t> parameter_offsets;
  size_t parameter_bytes = 0, local_bytes = 0, static_shared_bytes = 0;
  bool uses_wgmma = false;
  bool has_narrow_shared_stores = false;

  uint64_t launches = 0;
  std::vector<uint64_t> executed;  // By warps, for each instruction.
};

// The addresses of a module's .global and .const variables.
using Addresses = std::map<std::string_view, uint64_t>;

Kernel Decode(const Module& module, const Entry& entry, const Addresses& addresses);

}  // namespace ptxrun
