// Sums of products in a reduced radix, for each lane of a vector. A lane type has:
//
//   Vector                a compiler vector of 64-bit lanes
//   kDigitBits, kTile     operands are cut into blocks of kTile digits
//   kNarrowWindowDigits   the longest numbers for which a window of four bits beats one of five
//   kSplitsProducts       whether a product comes as two digits, and not as one word
//   AddLow(sum, a, b)     sum + ab, or sum + the low digit of ab
//
// If products are split, a factor's bits above its digit are ignored, so nothing clears them. There
// is also:
//
//   AddHigh(sum, a, b)    sum + the high digit of ab
//
// If they are whole, a factor is the low half of its word, with a sign, and there is also:
//
//   SubtractLow(sum, a, b)
//
// Digits leave room in their words, so carries wait until a column is complete.
//
// This is compiled for CPUs that the program may not be running on. So that the linker cannot hand
// such code to other callers, all of it is in templates over the lane type.
#pragma once

#include <cstddef>
#include <cstdint>

// Only an unrolled loop can index an array that lives in registers.
#define RNSIGN_UNROLLED _Pragma("GCC unroll 32")
// Loops over blocks stay loops, so that a multiplication fits the cache of decoded instructions.
#define RNSIGN_ROLLED _Pragma("GCC unroll 1")

namespace rnsign::cpu {

// A block times a block is a tile. This holds, in registers, the 2 * kTile columns that are shared
// by all the tiles a[i] b[k - i] of one block column k.
template <class Lanes>
class TileColumns {
  using Vector = typename Lanes::Vector;
  static constexpr size_t kTile = Lanes::kTile;
  static constexpr size_t kBits = Lanes::kDigitBits;
  static constexpr uint64_t kMask = (uint64_t{1} << kBits) - 1;

 public:
  static constexpr size_t kTileWidth = 2 * kTile - 1;
  using Block = Vector[kTile];
  struct [[gnu::may_alias]] Tile {  // Of whole products.
    Vector columns[kTileWidth];
  };

  // The tiles that may be added between one `Carry`, `Cancel` or `Emit` and the next. A column gets
  // j products from each tile of one block column, and kTile - j from each tile of the next, so its
  // word then holds them all and a carry besides. Of split products it holds more than any number
  // has.
  static constexpr size_t kRoom =
      ((uint64_t{1} << (64 - (Lanes::kSplitsProducts ? kBits + 1 : 2 * kBits))) - 1) / kTile;

  // Moves the top bits of each word up a column. Needs: whole products.
  [[gnu::always_inline]] void Carry() {
    RNSIGN_UNROLLED
    for (size_t i = 2 * kTile - 1; i > 0; --i) {
      sums_[i] += sums_[i - 1] >> kBits;
      sums_[i - 1] &= kMask;
    }
  }

  [[gnu::always_inline]] void AddProduct(size_t column, Vector a, const Vector& b) {
    sums_[column] = Lanes::AddLow(sums_[column], a, b);
    if constexpr (Lanes::kSplitsProducts) {
      Vector& sum = IsCrowded(column + 1) ? highs_[column + 1] : sums_[column + 1];
      sum = Lanes::AddHigh(sum, a, b);
    }
  }

  // Adds digit * b[j] to column row + j, for each j from `first` on.
  [[gnu::always_inline]] void AddRow(size_t row, Vector digit, const Block& b, size_t first = 0) {
    RNSIGN_UNROLLED
    for (size_t j = first; j < kTile; ++j) AddProduct(row + j, digit, b[j]);
  }

  [[gnu::always_inline]] void AddTile(const Block& a, const Block& b) {
    RNSIGN_UNROLLED
    for (size_t row = 0; row < kTile; ++row) AddRow(row, a[row], b);
  }

  // Adds or subtracts the tile aa. Needs: whole products.
  template <auto kAccumulate>
  [[gnu::always_inline]] void AccumulateSquare(const Block& a) {
    RNSIGN_UNROLLED
    for (size_t row = 0; row < kTile; ++row) {
      sums_[2 * row] = kAccumulate(sums_[2 * row], a[row], a[row]);
      const Vector twice = a[row] + a[row];
      RNSIGN_UNROLLED
      for (size_t j = row + 1; j < kTile; ++j)
        sums_[row + j] = kAccumulate(sums_[row + j], twice, a[j]);
    }
  }

  [[gnu::always_inline]] void Add(const Tile& tile) {
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTileWidth; ++i) sums_[i] += tile.columns[i];
  }

  [[gnu::always_inline]] void Subtract(const Tile& tile) {
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTileWidth; ++i) sums_[i] -= tile.columns[i];
  }

  [[gnu::always_inline]] void Store(Tile& tile) const {
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTileWidth; ++i) tile.columns[i] = sums_[i];
  }

  // Adds the tile q m whose q clears the lower columns, and moves on to the next block column.
  [[gnu::always_inline]] void Cancel(Block& q, const Block& m, const Vector& negated_inverse) {
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTile; ++i) {
      const Vector digit = Digit(Lanes::AddLow(Vector{}, Gather(i), negated_inverse));
      q[i] = digit;
      AddRow(i, digit, m);
      sums_[i + 1] += sums_[i] >> kBits;
    }
    MoveOn();
  }

  // Turns the lower columns into the digits r, and moves on likewise.
  [[gnu::always_inline]] void Emit(Block& r) {
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTile; ++i) {
      r[i] = Digit(Gather(i));
      sums_[i + 1] += sums_[i] >> kBits;
    }
    MoveOn();
  }

 private:
  // Each addition to a sum waits for the one before. A tile has so many for its middle columns that
  // two multipliers would stand idle, so those gather their high digits apart.
  static constexpr bool IsCrowded(size_t column) {
    return Lanes::kSplitsProducts && column + 2 >= kTile && column < kTile + 2;
  }

  [[gnu::always_inline]] Vector& Gather(size_t column) {
    if (IsCrowded(column)) sums_[column] += highs_[column];
    highs_[column] = Vector{};
    return sums_[column];
  }

  [[gnu::always_inline]] static Vector Digit(Vector word) {
    return Lanes::kSplitsProducts ? word : word & kMask;
  }

  [[gnu::always_inline]] void MoveOn() {
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTile; ++i) {
      sums_[i] = Gather(kTile + i);
      sums_[kTile + i] = Vector{};
    }
  }

  Vector sums_[2 * kTile] = {};
  Vector highs_[2 * kTile] = {};
};

}  // namespace rnsign::cpu
