// ldmatrix, and mma and wgmma on bytes. The layouts are those of the ISA's figures for m16n8k32 and
// m64nNk32, in which lane = 4 * group + quad.
#include "tests/ptxrun/interpreter/access.h"
#include "tests/ptxrun/interpreter/statement.h"

namespace ptxrun {
namespace {

constexpr int kRows = 16, kColumns = 8, kDepth = 32;

// What `Instruction::variant` holds for the instructions of this file.
enum Variant : uint8_t { kWideAddress, kSignedA, kSignedB };

// The upper or lower half of a column. A sum of 32 products of bytes is below 2^24, so floats are
// exact. A vector that is wider than the host's registers would be many times slower.
constexpr int kGroups = kRows / 2;
using HalfColumn [[gnu::vector_size(kGroups * sizeof(float))]] = float;
using MatrixA = std::array<std::array<HalfColumn, 2>, kDepth>;
using MatrixB = std::array<uint8_t, size_t{kColumns} * kDepth>;  // By column.

float Value(uint32_t byte, bool is_signed) {
  const int sign = is_signed ? 128 : 0;
  return static_cast<float>(static_cast<int>((byte & 255) ^ sign) - sign);
}

// Register i holds row `group + 8 * (i % 2)`, from column `4 * quad + 16 * (i / 2)` on.
void GatherA(const Warp& warp, const Slot* slots, bool is_signed, MatrixA& a) {
  for (int k = 0; k < kDepth; k += 4) {
    uint32_t words[kRows];
    for (int row = 0; row < kRows; ++row) {
      words[row] = warp.GetLane<uint32_t>(slots[row / 8 + k / 16 * 2], row % 8 * 4 + k % 16 / 4);
    }
    for (int byte = 0; byte < 4; ++byte) {
      float values[kRows];
#pragma GCC unroll 1
      for (int row = 0; row < kRows; ++row) values[row] = Value(words[row] >> 8 * byte, is_signed);
      std::memcpy(&a[k + byte], values, sizeof values);
    }
  }
}

// d = a * b + c, or a * b if c is null. Register i holds row `group + 8 * (i / 2)` of column
// `2 * quad + i % 2`.
void MultiplyTile(Warp& warp, const MatrixA& a, const MatrixB& b, bool b_signed, const Slot* c,
                  const Slot* d) {
  float factors[kColumns * kDepth];
  for (size_t i = 0; i < b.size(); ++i) factors[i] = Value(b[i], b_signed);
  Lanes<uint32_t> results[4];
  for (int parity = 0; parity < 2; ++parity) {
    HalfColumn sums[2][4] = {};
#pragma GCC unroll 2
    for (int k = 0; k < kDepth; ++k) {
      for (int quad = 0; quad < 4; ++quad) {
        const float factor = factors[(2 * quad + parity) * kDepth + k];
        for (int half = 0; half < 2; ++half) sums[half][quad] += a[k][half] * factor;
      }
    }
    float products[2][4][kGroups];
    std::memcpy(products, sums, sizeof products);
    for (int half = 0; half < 2; ++half) {
#pragma GCC unroll 1
      for (int group = 0; group < kGroups; ++group) {
        for (int quad = 0; quad < 4; ++quad) {
          results[2 * half + parity][4 * group + quad] =
              static_cast<int32_t>(products[half][quad][group]);
        }
      }
    }
  }
  for (int i = 0; c && i < 4; ++i) {
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      results[i][lane] += warp.GetLane<uint32_t>(c[i], lane);
  }
  for (int i = 0; i < 4; ++i) warp.Set<uint32_t>(d[i], results[i]);
}

void RequireWholeWarp(Mask mask) {
  if (mask != kAllLanes) Fail(Fault::kUndefined, "divergence: this needs all 32 lanes");
}

void TakeAligned(Statement& s) {
  s.Require({"sync", "aligned"});
  s.instruction().flow = Flow::kAligned;
}

void TakeByteTypes(Statement& s) {
  for (const Variant operand : {kSignedA, kSignedB}) {
    const Type type = s.TakeType();
    if (type.bits != 8) s.Refuse("only s8 and u8 are modelled");
    s.instruction().variant[operand] = type.is_signed;
  }
}

void TakeRegisters(Statement& s, size_t count) {
  if (s.Elements() != count) s.Refuse("the size of a fragment");
  s.In(32);
}

// Lane 8 * i + r names row r of matrix i, and each lane of group r gets four of its bytes.
template <Space kSpace>
void RunLoadMatrix(Warp& warp, const Instruction& instruction, Mask mask) {
  RequireWholeWarp(mask);
  const auto addresses = LaneAddresses(warp, instruction, instruction.variant[kWideAddress]);
  for (uint32_t i = 0; i < instruction.outputs; ++i) {
    Lanes<uint32_t> words;
    for (uint32_t row = 0, lane = 8 * i; row < 8; ++row, ++lane) {
      std::memcpy(&words[4 * row], Access<kSpace, Action::kRead, 16>(warp, lane, addresses[lane]),
                  16);
    }
    warp.Set<uint32_t>(instruction.operands[i], words);
  }
}

Handler LoadMatrix(Statement& s) {
  TakeAligned(s);
  s.Require({"m8n8", "b16", "shared"});
  s.Require({Cat("x", s.Elements())});
  s.Out(32);
  s.instruction().variant[kWideAddress] = s.Address();
  return RunLoadMatrix<Space::kShared>;
}

// Register i of B holds column `group`, from row `4 * quad + 16 * i` on.
void RunMma(Warp& warp, const Instruction& instruction, Mask mask) {
  RequireWholeWarp(mask);
  const Slot* slots = instruction.operands.data();  // Four of D, four of A, two of B, four of C.
  MatrixA a;
  GatherA(warp, slots + 4, instruction.variant[kSignedA], a);
  MatrixB b;
  for (int i = 0; i < 2; ++i) {
    const Lanes<uint32_t> words = warp.Get<uint32_t>(slots[8 + i]);
    for (int n = 0; n < kColumns; ++n) std::memcpy(&b[kDepth * n + 16 * i], &words[4 * n], 16);
  }
  MultiplyTile(warp, a, b, instruction.variant[kSignedB], slots + 10, slots);
}

Handler Mma(Statement& s) {
  TakeAligned(s);
  s.Require({"m16n8k32", "row", "col", "s32", "s32"});
  TakeByteTypes(s);
  if (s.Elements() != 4) s.Refuse("the size of a fragment");
  s.Out(32);
  for (const size_t count : {4, 2, 4}) TakeRegisters(s, count);
  return RunMma;
}

// Where B lies in shared memory, as core matrices of 8 columns by 16 bytes.
struct Descriptor {
  explicit Descriptor(uint64_t bits)
      : start(Field(bits, 0)), leading(Field(bits, 16)), stride(Field(bits, 32)) {
    if (bits >> 62 != 0) Unsupported("swizzle mode in a wgmma descriptor");
    if (bits & ~uint64_t{0x3fff'3fff'3fff}) {
      Fail(Fault::kUndefined, "stray bits in the wgmma descriptor ", Hex{bits});
    }
  }
  static uint32_t Field(uint64_t bits, int position) { return (bits >> position & 0x3fff) << 4; }

  uint32_t start;
  uint32_t leading;  // To the next core matrix along K.
  uint32_t stride;   // To the next along N.
};

template <class T>
Word<T> Uniform(const Warp& warp, Slot slot) {
  const Lanes<T> values = warp.Get<T>(slot);
  if (std::ranges::count(values, values[0]) != kLanes) {
    Fail(Fault::kUndefined, "the lanes disagree on an operand of wgmma");
  }
  return values[0];
}

// With A in registers, each warp of the warpgroup makes its own 16 rows and needs no other.
void RunWgmma(Warp& warp, const Instruction& instruction, Mask mask) {
  RequireWholeWarp(mask);
  if ((warp.index / 4 + 1) * 4 * kLanes > warp.block.threads()) {
    Fail(Fault::kUndefined, "wgmma needs a whole warpgroup");
  }
  const Slot* slots = instruction.operands.data();  // D, four of A, the descriptor, and scale-d.
  const size_t sums = instruction.outputs;
  const uint64_t bits = Uniform<uint64_t>(warp, slots[sums + 4]);
  const bool accumulate = Uniform<bool>(warp, slots[sums + 5]);
  warp.wgmma.Issue(instruction, {slots, sums + 4}, bits);

  const Descriptor descriptor(bits);
  MatrixA a;
  GatherA(warp, slots + sums, instruction.variant[kSignedA], a);
  for (uint32_t tile = 0; tile < sums / 4; ++tile) {
    MatrixB b;
    for (uint32_t half = 0; half < 2; ++half) {
      const uint32_t core = descriptor.start + tile * descriptor.stride + half * descriptor.leading;
      const std::byte* bytes =
          Access<Space::kShared, Action::kAsyncRead, 16 * kColumns>(warp, /*lane=*/0, core);
      for (uint32_t n = 0; n < kColumns; ++n)
        std::memcpy(&b[kDepth * n + 16 * half], bytes + 16 * n, 16);
    }
    const Slot* d = slots + 4 * tile;
    MultiplyTile(warp, a, b, instruction.variant[kSignedB], accumulate ? d : nullptr, d);
  }
}

Handler Wgmma(Statement& s) {
  TakeAligned(s);
  s.kernel().uses_wgmma = true;
  s.instruction().is_wgmma = true;
  if (s.Take("fence")) return [](Warp& warp, const Instruction&, Mask) { warp.wgmma.Fence(); };
  if (s.Take("commit_group")) {
    return [](Warp& warp, const Instruction&, Mask) { warp.wgmma.Commit(); };
  }
  if (s.Take("wait_group")) {
    s.instruction().immediate = s.Number();
    return [](Warp& warp, const Instruction& wait, Mask) { warp.wgmma.Wait(wait.immediate); };
  }
  s.Require({"mma_async", Cat("m64n", 2 * s.Elements(), "k32"), "s32"});
  TakeByteTypes(s);
  s.Out(32);
  TakeRegisters(s, 4);
  s.In(64);
  s.In(1);
  return RunWgmma;
}

}  // namespace

void AddTensorInstructions(Decoders& decoders) {
  decoders.insert({{"ldmatrix", LoadMatrix}, {"mma", Mma}, {"wgmma", Wgmma}});
}

}  // namespace ptxrun
