// The window table of a `LaneMultiplier`, written over a lane type of tile_columns.h.
#pragma once

#include "cpu/tile_columns.h"

namespace rnsign::cpu {

// A vector's words belong to each of `kNumbers` numbers in turn.
template <class Lanes, size_t kNumbers>
class LaneTable {
  using Vector = typename Lanes::Vector;
  static constexpr size_t kWords = sizeof(Vector) / sizeof(uint64_t);
  // Entries are stored in groups, of half as many as the CPU has registers.
  static constexpr uint32_t kGroup = 2 * kWords;
  using Row = Vector[kGroup];  // A digit of each entry in a group.

 public:
  // Digits that fit share a word, which halves the pass.
  static constexpr size_t kDigitsPerWord = Lanes::kDigitBits <= 32 ? 2 : 1;

  static void Store(uint64_t* table, uint32_t entry, const uint64_t* number, size_t words) {
    const size_t length = words / kWords / kDigitsPerWord;
    const auto* a = reinterpret_cast<const Vector*>(number);
    Row* rows = reinterpret_cast<Row*>(table) + entry / kGroup * length;
    for (size_t i = 0; i < length; ++i)
      rows[i][entry % kGroup] = kDigitsPerWord == 2 ? a[2 * i] | a[2 * i + 1] << 32 : a[i];
  }

  // A group's masks stay in registers, and pass over its entries together.
  static void Select(uint64_t* result, const uint64_t* table, uint32_t entries,
                     const uint64_t* indices, size_t words) {
    const size_t length = words / kWords / kDigitsPerWord;
    Vector wanted;  // A bit for each entry.
    RNSIGN_UNROLLED
    for (size_t w = 0; w < kWords; ++w) wanted[w] = indices[w % kNumbers];
    wanted = (Vector{} + 1) << wanted;
    // Hides that the masks are masks. AVX-512 could otherwise use them to skip loads.
    Vector hidden = {};
    asm("" : "+m"(hidden));
    const Vector zero = hidden;
    auto* r = reinterpret_cast<Vector*>(result);

    const auto* row = reinterpret_cast<const Row*>(table);
    for (uint32_t first = 0; first < entries; first += kGroup, wanted >>= kGroup) {
      Vector masks[kGroup];
      RNSIGN_UNROLLED
      for (uint32_t e = 0; e < kGroup; ++e) masks[e] = zero - (wanted >> e & 1);
      for (size_t i = 0; i < length; ++i, ++row) {
        Vector found = first == 0 ? zero : r[i];
        RNSIGN_UNROLLED
        for (uint32_t e = 0; e < kGroup; ++e) found |= (*row)[e] & masks[e];
        r[i] = found;
      }
    }
    if constexpr (kDigitsPerWord == 2) {
      for (size_t i = length; i-- > 0;) {
        r[2 * i + 1] = r[i] >> 32;
        r[2 * i] = r[i] & 0xffffffff;
      }
    }
  }
};

}  // namespace rnsign::cpu
