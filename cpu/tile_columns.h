// Sums of products in a reduced radix, for each lane of a vector. A lane type has:
//
//   Vector                a compiler vector of 64-bit lanes
//   kDigitBits, kTile     operands are cut into blocks of kTile digits
//   kSplitsProducts       whether a product comes as two digits, and not as one word
//   AddLow(sum, a, b)     sum + ab, or sum + the low digit of ab; a's top bits may be ignored
//   AddHigh(sum, a, b)    sum + the high digit of ab, if products are split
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
  using Block = Vector[kTile];

  // Adds a[i] b[k - i] for i in [first, end). Each tile counts `weight` times against overflow.
  [[gnu::always_inline]] void AddTiles(const Block* a, const Block* b, size_t k, size_t first,
                                       size_t end, int weight = 1) {
    for (size_t i = first; i < end; ++i) {
      MakeRoom(weight);
      RNSIGN_UNROLLED
      for (size_t row = 0; row < kTile; ++row) AddRow(row, a[i][row], b[k - i]);
    }
  }

  // Block column k of a square: each product off the diagonal is made once, and doubled.
  // Needs: nothing has been added yet.
  [[gnu::always_inline]] void AddSquare(const Block* a, size_t k, size_t first) {
    AddTiles(a, a, k, first, (k + 1) / 2, /*weight=*/2);
    if (k % 2 == 1) return Double();
    const Block& middle = a[k / 2];
    MakeRoom(1);
    RNSIGN_UNROLLED
    for (size_t row = 0; row < kTile; ++row) AddRow(row, middle[row], middle, row + 1);
    Double();
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTile; ++i) AddProduct(2 * i, middle[i], middle[i]);
  }

  // To the lower columns.
  [[gnu::always_inline]] void Add(const Block& block) {
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTile; ++i) sums_[i] += block[i];
  }

  // Adds what the block column before this one left in `upper`, and the tile q m whose q clears the
  // lower columns. Leaves the rest in `upper`.
  [[gnu::always_inline]] void Cancel(Block& upper, Block& q, const Block& m,
                                     const Vector& negated_inverse) {
    MakeRoom(1);
    Add(upper);
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTile; ++i) {
      const Vector digit = Lanes::AddLow(Vector{}, sums_[i], negated_inverse) & kMask;
      q[i] = digit;
      AddRow(i, digit, m);
      sums_[i + 1] += sums_[i] >> kBits;
    }
    MoveUpper(upper);
  }

  // The same, but the lower columns become digits of the result.
  [[gnu::always_inline]] void Emit(Block& upper, Block& r) {
    Add(upper);
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTile; ++i) {
      r[i] = sums_[i] & kMask;
      sums_[i + 1] += sums_[i] >> kBits;
    }
    MoveUpper(upper);
  }

 private:
  // Two block columns in a row reach each column, and a tile of each gives it kTile products in
  // all. So if each holds at most kRoom tiles, a word holds their products and a carry besides.
  // Split products need no such care: a word holds 4,096 halves, and no column has more than 320.
  static constexpr int kRoom =
      Lanes::kSplitsProducts ? 0 : ((uint64_t{1} << (64 - 2 * kBits) % 64) - 1) / kTile;

  // When the words are about to fill, moves their top bits up a column.
  [[gnu::always_inline]] void MakeRoom(int tiles) {
    if constexpr (!Lanes::kSplitsProducts) {
      room_ -= tiles;
      if (room_ >= 0) [[likely]]
        return;
      RNSIGN_UNROLLED
      for (size_t i = 2 * kTile - 1; i > 0; --i) {
        sums_[i] += sums_[i - 1] >> kBits;
        sums_[i - 1] &= kMask;
      }
      room_ = kRoom - tiles;
    }
  }

  [[gnu::always_inline]] void AddProduct(size_t column, Vector a, const Vector& b) {
    sums_[column] = Lanes::AddLow(sums_[column], a, b);
    if constexpr (Lanes::kSplitsProducts)
      sums_[column + 1] = Lanes::AddHigh(sums_[column + 1], a, b);
  }

  [[gnu::always_inline]] void AddRow(size_t row, Vector digit, const Block& b, size_t from = 0) {
    RNSIGN_UNROLLED
    for (size_t j = from; j < kTile; ++j) AddProduct(row + j, digit, b[j]);
  }

  [[gnu::always_inline]] void Double() {
    RNSIGN_UNROLLED
    for (size_t i = 0; i < 2 * kTile; ++i) sums_[i] += sums_[i];
  }

  [[gnu::always_inline]] void MoveUpper(Block& upper) const {
    RNSIGN_UNROLLED
    for (size_t i = 0; i < kTile; ++i) upper[i] = sums_[kTile + i];
  }

  Vector sums_[2 * kTile] = {};
  int room_ = kRoom;
};

}  // namespace rnsign::cpu
