// Ways to make the product of two numbers, x and y, one block column at a time. Each class has:
//
//   Take(i)                          comes once for each i, in order, when x[i] and y[i] are known
//   AddColumn(columns, k, first)     adds the tiles x[i] y[k - i], from i = first to k - first
#pragma once

#include "cpu/tile_columns.h"

namespace rnsign::cpu {

// Every tile is made. It never carries, so it needs split products.
template <class Lanes>
class SchoolbookProduct {
  using Columns = TileColumns<Lanes>;
  using Block = typename Columns::Block;

 public:
  static constexpr size_t kWorkNumbers = 0;

  // The blocks of x from `x_blocks` on are zero.
  SchoolbookProduct(const Block* x, const Block* y, size_t x_blocks, uint64_t* /*work*/)
      : x_(x), y_(y), x_blocks_(x_blocks) {}

  void Take(size_t /*i*/) {}

  [[gnu::always_inline]] void AddColumn(Columns& columns, size_t k, size_t first) const {
    const size_t end = k - first < x_blocks_ ? k - first + 1 : x_blocks_;
    RNSIGN_ROLLED
    for (size_t i = first; i < end; ++i) columns.AddTile(x_[i], y_[k - i]);
  }

 private:
  const Block* x_;
  const Block* y_;
  size_t x_blocks_;
};

// The same where y is x. Each digit is multiplied by itself, and by twice the number that the
// digits above it make. That has the digits of 2x, except that the first takes in no bit from
// below. Needs: x < R / 2.
template <class Lanes>
class SchoolbookSquare {
  using Vector = typename Lanes::Vector;
  using Columns = TileColumns<Lanes>;
  using Block = typename Columns::Block;
  static constexpr size_t kTile = Lanes::kTile;

 public:
  static constexpr size_t kWorkNumbers = 2;

  SchoolbookSquare(const Block* x, const Block* /*y*/, size_t blocks, uint64_t* work)
      : x_(x), shifted_(reinterpret_cast<Block*>(work)), doubled_(shifted_ + blocks) {}

  [[gnu::always_inline]] void Take(size_t i) {
    Vector below = i > 0 ? x_[i - 1][kTile - 1] : Vector{};
    RNSIGN_UNROLLED
    for (size_t d = 0; d < kTile; ++d) {
      const Vector digit = x_[i][d];
      shifted_[i][d] = digit + digit;
      doubled_[i][d] = Lanes::AddHigh(digit + digit, below, Vector{} + 2);
      below = digit;
    }
  }

  [[gnu::always_inline]] void AddColumn(Columns& columns, size_t k, size_t first) const {
    const size_t middle = k / 2;
    RNSIGN_ROLLED
    for (size_t i = first; i < middle; ++i) columns.AddTile(x_[i], doubled_[k - i]);
    k % 2 == 0 ? AddDiagonal(columns, middle) : AddBesideDiagonal(columns, middle);
  }

 private:
  [[gnu::always_inline]] void AddDiagonal(Columns& columns, size_t i) const {
    RNSIGN_UNROLLED
    for (size_t row = 0; row < kTile; ++row) {
      const Vector digit = x_[i][row];
      columns.AddProduct(2 * row, digit, digit);
      if (row + 1 < kTile) columns.AddProduct(2 * row + 1, digit, shifted_[i][row + 1]);
      columns.AddRow(row, digit, doubled_[i], row + 2);
    }
  }

  [[gnu::always_inline]] void AddBesideDiagonal(Columns& columns, size_t i) const {
    constexpr size_t kLast = kTile - 1;
    RNSIGN_UNROLLED
    for (size_t row = 0; row < kLast; ++row) columns.AddRow(row, x_[i][row], doubled_[i + 1]);
    columns.AddProduct(kLast, x_[i][kLast], shifted_[i + 1][0]);
    columns.AddRow(kLast, x_[i][kLast], doubled_[i + 1], 1);
  }

  const Block* x_;
  Block* shifted_;  // Each digit of x, doubled by itself.
  Block* doubled_;  // The digits of 2x.
};

// Karatsuba's identity on each pair of tiles in a column, as in Weimerskirch and Paar:
//
//   x[i] y[j] + x[j] y[i] = (x[i] - x[j]) (y[j] - y[i]) + x[i] y[i] + x[j] y[j]
//
// The diagonal tiles x[i] y[i] of a column are consecutive, so their sum is the difference of two
// running sums. That leaves one tile for each pair. Words wrap around on the way, and end at what
// the schoolbook gives. It needs signed factors, which split products do not have.
//
// Unless it is told that every column is short, it carries on the way through a long one, and
// leaves room for one more tile.
template <class Lanes, bool kSquare, bool kShortColumns>
class KaratsubaProduct {
  using Columns = TileColumns<Lanes>;
  using Block = typename Columns::Block;
  using Tile = typename Columns::Tile;
  static constexpr size_t kTile = Lanes::kTile;

 public:
  static constexpr size_t kWorkNumbers = 2;

  KaratsubaProduct(const Block* x, const Block* y, size_t x_blocks, uint64_t* work)
      : x_(x), y_(y), x_blocks_(x_blocks), diagonals_(reinterpret_cast<Tile*>(work)) {}

  [[gnu::always_inline]] void Take(size_t i) {
    Columns sum;
    if (i > 0) sum.Add(diagonals_[i - 1]);
    if constexpr (kSquare) {
      sum.template AccumulateSquare<Lanes::AddLow>(x_[i]);
    } else if (i < x_blocks_) {
      sum.AddTile(x_[i], y_[i]);
    }
    sum.Store(diagonals_[i]);
  }

  [[gnu::always_inline]] void AddColumn(Columns& columns, size_t k, size_t first) const {
    if constexpr (!kShortColumns) {
      // Only true sums can be carried, so the outermost pairs go together with their diagonals.
      constexpr size_t kGroup = Columns::kRoom / 2;
      RNSIGN_ROLLED
      for (; k + 1 - 2 * first >= Columns::kRoom; first += kGroup) {
        AddDiagonals(columns, first, first + kGroup - 1);
        AddDiagonals(columns, k - first - kGroup + 1, k - first);
        AddPairs(columns, k, first, first + kGroup);
        columns.Carry();
      }
    }
    AddDiagonals(columns, first, k - first);
    AddPairs(columns, k, first, (k + 1) / 2);
  }

 private:
  [[gnu::always_inline]] void AddPairs(Columns& columns, size_t k, size_t first, size_t end) const {
    RNSIGN_ROLLED
    for (size_t i = first; i < end; ++i) {
      const size_t j = k - i;
      Block difference;
      RNSIGN_UNROLLED
      for (size_t d = 0; d < kTile; ++d) difference[d] = y_[j][d] - y_[i][d];
      if constexpr (kSquare) {
        columns.template AccumulateSquare<Lanes::SubtractLow>(difference);
      } else {
        RNSIGN_UNROLLED
        for (size_t d = 0; d < kTile; ++d) columns.AddRow(d, x_[i][d] - x_[j][d], difference);
      }
    }
  }

  [[gnu::always_inline]] void AddDiagonals(Columns& columns, size_t first, size_t last) const {
    columns.Add(diagonals_[last]);
    if (first > 0) columns.Subtract(diagonals_[first - 1]);
  }

  const Block* x_;
  const Block* y_;
  size_t x_blocks_;
  Tile* diagonals_;  // Each is the sum of the diagonal tiles up to its own.
};

}  // namespace rnsign::cpu
