// Base extension on tensor cores. The layout of tensor_tables.h is both the one that they read and
// the one that they write, so residues never leave their lane's registers.
#pragma once

#include "cuda/ptx.h"
#include "cuda/tensor_ops.h"
#include "cuda/tensor_tables.h"

namespace rnsign::cuda {

// A quad works on two numbers, rows g and g + 8 of its warp's sixteen.
template <class T>
struct RowPair {
  T upper, lower;
};

// The most that one byte plane can sum to. A residue is below 2^31, so its top byte is below 128.
constexpr uint64_t MaxPlaneSum(uint32_t channels) {
  return uint64_t{channels} * (3 * 255 + 127) * 255;
}

// Returns p0 + 2^8 p1 + 2^16 p2 + 2^24 p3, without the multiplier, which is the busier unit.
// Needs: each plane is at most MaxPlaneSum(72), so that neither half overflows a word.
RNSIGN_DEVICE uint64_t JoinPlanes(uint32_t p0, uint32_t p1, uint32_t p2, uint32_t p3) {
  return AddAtBit16(AddAtBit8(p0, p1), AddAtBit8(p2, p3));
}

template <TensorUnit kUnit, uint32_t kSlots>
class Extension {
  using Matrix = ByteMatrix<kSlots>;
  static constexpr uint32_t kSteps = Matrix::kSteps;
  static_assert(MaxPlaneSum(4 * kSlots) * 257 <= 0xffffffff);

 public:
  // Multiplies the bytes of `in` by `matrix`, which is in shared memory. Calls `sink(slot, sums)`
  // for each slot in order.
  template <class Sink>
  static RNSIGN_DEVICE void Run(const RowPair<uint32_t> (&in)[kSlots], const Matrix& matrix,
                                const Sink& sink) {
    Fragment a[kSteps];
    RNSIGN_UNROLL
    for (uint32_t k = 0; k < kSteps; ++k) {
      const RowPair<uint32_t> next =
          2 * k + 1 < kSlots ? in[(2 * k + 1) % kSlots] : RowPair<uint32_t>{};
      a[k] = {{in[2 * k].upper, in[2 * k].lower, next.upper, next.lower}};
    }
    if constexpr (kUnit == TensorUnit::kWgmma) {
      ByWarpGroup(a, SharedAddress(&matrix), sink);
    } else {
      ByWarp(a, SharedAddress(&matrix), sink);
    }
  }

 private:
  static RNSIGN_DEVICE uint32_t Offset(uint32_t step, uint32_t slot) {
    return (step * kSlots + slot) * Matrix::kSlotBytes;
  }

  static RNSIGN_DEVICE RowPair<uint64_t> Join(const uint32_t* d) {
    return {JoinPlanes(d[0], d[1], d[4], d[5]), JoinPlanes(d[2], d[3], d[6], d[7])};
  }

  template <class Sink>
  static RNSIGN_DEVICE void ByWarpGroup(Fragment (&a)[kSteps], uint32_t matrix, const Sink& sink) {
    // Nine slots' sums are as many as fit in registers beside the residues.
    constexpr uint32_t kChunk = kSlots <= 9 ? kSlots : kSlots / 2;
    // Two chunks have too many descriptors to keep in registers, so each is made where it is used.
    if constexpr (kChunk < kSlots) matrix = Unhoistable(matrix);
    RNSIGN_UNROLL
    for (uint32_t first = 0; first < kSlots; first += kChunk) {
      uint32_t d[8 * kChunk];
      BeginWgmma(a);
      RNSIGN_UNROLL
      for (uint32_t k = 0; k < kSteps; ++k)
        Wgmma(d, a[k], MatrixDescriptor(matrix, Offset(k, first)), k > 0);
      EndWgmma(d);
      RNSIGN_UNROLL
      for (uint32_t s = 0; s < kChunk; ++s) sink(first + s, Join(d + 8 * s));
    }
  }

  template <class Sink>
  static RNSIGN_DEVICE void ByWarp(const Fragment (&a)[kSteps], uint32_t matrix, const Sink& sink) {
    const uint32_t own_column = matrix + simt::Lane() * 16;
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) {
      uint32_t d[8] = {};
      RNSIGN_UNROLL
      for (uint32_t k = 0; k < kSteps; ++k) {
        const Fragment b = LoadTiles(own_column + Offset(k, s));
        Mma(d, a[k], b.words[0], b.words[1]);
        Mma(d + 4, a[k], b.words[2], b.words[3]);
      }
      sink(s, Join(d));
    }
  }
};

}  // namespace rnsign::cuda
