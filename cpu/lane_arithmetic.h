// The `LaneMultiplier` of cpu-avx2 and cpu-ifma: a number in each lane, written once over the lane
// type of tile_columns.h. It scans block columns, with product and reduction together, so that a
// column's sum stays in registers until it is complete.
#pragma once

#include <type_traits>

#include "cpu/block_products.h"
#include "cpu/lane_multiplier.h"
#include "cpu/lane_table.h"

namespace rnsign::cpu {

template <class Lanes>
class LaneArithmetic {
 public:
  static constexpr LaneMethod Method() {
    return {{.lanes = kLanes,
             .digit_bits = Lanes::kDigitBits,
             .digit_multiple = kTile,
             .work_numbers = 1 + Product<true>::kWorkNumbers + Product<false>::kWorkNumbers,
             .padded_words = [](size_t digits) { return digits * kLanes; },
             .window_bits = WindowBits,
             .multiply = Multiply<false>,
             .square = Square,
             .digits_per_word = Table::kDigitsPerWord,
             .store = Table::Store,
             .select = Table::Select}};
  }

 private:
  using Vector = typename Lanes::Vector;
  using Columns = TileColumns<Lanes>;
  using Block = typename Columns::Block;
  template <bool kSquare, bool kShortColumns = false>
  using Product = std::conditional_t<
      Lanes::kSplitsProducts,
      std::conditional_t<kSquare, SchoolbookSquare<Lanes>, SchoolbookProduct<Lanes>>,
      KaratsubaProduct<Lanes, kSquare, kShortColumns>>;
  static constexpr size_t kLanes = sizeof(Vector) / sizeof(uint64_t);
  static constexpr size_t kTile = Lanes::kTile;
  using Table = LaneTable<Lanes, kLanes>;

  // The pass over the table grows with the length, and a multiplication with its square.
  static uint32_t WindowBits(size_t digits) { return digits <= Lanes::kNarrowWindowDigits ? 4 : 5; }

  static const Block* Blocks(const uint64_t* words) {
    return reinterpret_cast<const Block*>(words);
  }

  // The reduction gives a block column as many tiles as the product does, and Montgomery's step one
  // more at most. If they would not all fit, this carries between the two.
  [[gnu::always_inline]] static void MakeRoom(Columns& columns, size_t product_tiles) {
    if constexpr (!Lanes::kSplitsProducts) {
      if (2 * product_tiles + 1 > Columns::kRoom) columns.Carry();
    }
  }

  // The lower n block columns yield the blocks q. Each is folded in from the next column on, except
  // the last, which is Montgomery's quotient. The upper n yield r, a block of which is written
  // after the last use of that of an operand. kBlocks is n, or 0 for any n.
  template <bool kSquare, size_t kBlocks>
  [[gnu::flatten, gnu::noinline]] static void Scan(uint64_t* result, const uint64_t* a,
                                                   const uint64_t* b, const LaneModuli& m) {
    constexpr bool kShort = kBlocks != 0 && kBlocks < Columns::kRoom;
    const size_t n = kBlocks != 0 ? kBlocks : m.digits / kTile;
    const Block* modulus = Blocks(m.words);
    auto* r = reinterpret_cast<Block*>(result);
    auto* q = reinterpret_cast<Block*>(m.work);
    const size_t words = n * kTile * kLanes;
    uint64_t* work = m.work + words;
    Product<kSquare, kShort> product(Blocks(a), Blocks(kSquare ? a : b), n, work);
    Product<false, kShort> folds(q, Blocks(m.folds), n - 1, work + words * product.kWorkNumbers);
    Block quotient;
    Columns columns;

    for (Vector& digit : q[n - 1]) digit = Vector{};
    product.Take(0);
    product.AddColumn(columns, 0, 0);
    RNSIGN_ROLLED
    for (size_t k = 1; k < n; ++k) {
      columns.Emit(q[k - 1]);
      product.Take(k);
      product.AddColumn(columns, k, 0);
      MakeRoom(columns, k + 1);
      folds.Take(k - 1);
      folds.AddColumn(columns, k - 1, 0);
    }
    columns.Cancel(quotient, modulus[0], *reinterpret_cast<const Vector*>(m.negated_inverses));
    folds.Take(n - 1);
    RNSIGN_ROLLED
    for (size_t k = n; k < 2 * n - 1; ++k) {
      product.AddColumn(columns, k, k - n + 1);
      MakeRoom(columns, 2 * n - 1 - k);
      folds.AddColumn(columns, k - 1, k - n);
      columns.AddTile(quotient, modulus[k - n + 1]);
      columns.Emit(r[k - n]);
    }
    columns.Emit(r[n - 1]);
  }

  // The primes of RSA-2048, 3072 and 4096 have code of their own length.
  template <bool kSquare, size_t kPrimeBits = 1024>
  static void Multiply(uint64_t* r, const uint64_t* a, const uint64_t* b, const LaneModuli& m) {
    if constexpr (kPrimeBits > 2048) {
      Scan<kSquare, 0>(r, a, b, m);
    } else {
      constexpr size_t kDigits = DigitsFor(kPrimeBits, Lanes::kDigitBits, kTile);
      if (m.digits == kDigits) return Scan<kSquare, kDigits / kTile>(r, a, b, m);
      Multiply<kSquare, kPrimeBits + 512>(r, a, b, m);
    }
  }

  static void Square(uint64_t* r, const uint64_t* a, const LaneModuli& m) {
    Multiply<true>(r, a, a, m);
  }
};

}  // namespace rnsign::cpu
