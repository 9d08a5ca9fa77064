// The `LaneMultiplier` of cpu-avx2 and cpu-ifma: a number in each lane, written once over the lane
// type of tile_columns.h. It scans block columns, with product and reduction together, so that no
// partial sum goes to memory.
#pragma once

#include "cpu/lane_multiplier.h"
#include "cpu/tile_columns.h"

namespace rnsign::cpu {

template <class Lanes>
class LaneArithmetic {
 public:
  static constexpr LaneMultiplier Multiplier(uint32_t window_bits) {
    constexpr size_t kLanes = sizeof(Vector) / sizeof(uint64_t), kBits = Lanes::kDigitBits;
    return {kLanes, kBits, kTile, window_bits, Multiply, Square, Reduce, Store, Select};
  }

 private:
  using Vector = typename Lanes::Vector;
  using Columns = TileColumns<Lanes>;
  using Block = typename Columns::Block;
  static constexpr size_t kTile = Lanes::kTile;

  static const Block* Blocks(const uint64_t* words) {
    return reinterpret_cast<const Block*>(words);
  }
  static Block* Blocks(uint64_t* words) { return reinterpret_cast<Block*>(words); }

  // `add_input(columns, k, first, end)` adds block column k of what is to be reduced, whose tiles
  // are those of [first, end). A block of r is written after the last use of that of an operand.
  template <class AddInput>
  [[gnu::always_inline]] static void Scan(uint64_t* r, const LaneModuli& m, AddInput add_input) {
    const size_t n = m.digits / kTile;
    const Block* modulus = Blocks(m.words);
    const Vector& negated_inverse = *reinterpret_cast<const Vector*>(m.negated_inverses);
    Block* q = Blocks(m.quotient);
    Block upper = {};
    for (size_t k = 0; k < n; ++k) {
      Columns columns;
      add_input(columns, k, 0, k + 1);
      columns.AddTiles(q, modulus, k, 0, k);
      columns.Cancel(upper, q[k], modulus[0], negated_inverse);
    }
    for (size_t k = n; k < 2 * n; ++k) {
      Columns columns;
      add_input(columns, k, k - n + 1, n);
      columns.AddTiles(q, modulus, k, k - n + 1, n);
      columns.Emit(upper, Blocks(r)[k - n]);
    }
  }

  [[gnu::flatten]] static void Multiply(uint64_t* r, const uint64_t* a, const uint64_t* b,
                                        const LaneModuli& m) {
    Scan(r, m, [=](Columns& columns, size_t k, size_t first, size_t end) {
      columns.AddTiles(Blocks(a), Blocks(b), k, first, end);
    });
  }

  [[gnu::flatten]] static void Square(uint64_t* r, const uint64_t* a, const LaneModuli& m) {
    Scan(r, m, [=](Columns& columns, size_t k, size_t first, size_t /*end*/) {
      columns.AddSquare(Blocks(a), k, first);
    });
  }

  [[gnu::flatten]] static void Reduce(uint64_t* r, const uint64_t* t, const LaneModuli& m) {
    Scan(r, m, [=](Columns& columns, size_t k, size_t /*first*/, size_t /*end*/) {
      columns.Add(Blocks(t)[k]);
    });
  }

  // In a table, digits that fit share a word, which halves the pass.
  static constexpr size_t kPacked = Lanes::kDigitBits <= 32 ? 2 : 1;
  static_assert(kTile % kPacked == 0);

  static void Store(uint64_t* table, uint32_t entry, const uint64_t* number, size_t digits) {
    const auto* a = reinterpret_cast<const Vector*>(number);
    Vector* out = reinterpret_cast<Vector*>(table) + entry * digits / kPacked;
    for (size_t i = 0; i < digits; i += kPacked)
      *out++ = kPacked == 2 ? a[i] | a[i + 1] << 32 : a[i];
  }

  // Eight masks at a time stay in registers, and pass over their entries together.
  static void Select(uint64_t* result, const uint64_t* table, uint32_t entries,
                     const uint64_t* indices, size_t digits) {
    constexpr uint32_t kGroup = 8;
    const size_t words = digits / kPacked;
    Vector index;
    __builtin_memcpy(&index, indices, sizeof index);
    // Hides that the masks are masks. AVX-512 could otherwise use them to skip loads.
    Vector hidden = {};
    asm("" : "+m"(hidden));
    const Vector zero = hidden;
    auto* r = reinterpret_cast<Vector*>(result);
    for (size_t i = 0; i < words; ++i) r[i] = Vector{};

    for (uint32_t first = 0; first < entries; first += kGroup) {
      Vector masks[kGroup];
      RNSIGN_UNROLLED
      for (uint32_t e = 0; e < kGroup; ++e) masks[e] = zero - (((index ^ (first + e)) - 1) >> 63);
      const Vector* group = reinterpret_cast<const Vector*>(table) + first * words;
      for (size_t i = 0; i < words; ++i) {
        Vector found = r[i];
        RNSIGN_UNROLLED
        for (uint32_t e = 0; e < kGroup; ++e) found |= group[e * words + i] & masks[e];
        r[i] = found;
      }
    }
    if constexpr (kPacked == 2) {
      for (size_t i = words; i-- > 0;) {
        r[2 * i + 1] = r[i] >> 32;
        r[2 * i] = r[i] & 0xffffffff;
      }
    }
  }
};

}  // namespace rnsign::cpu
