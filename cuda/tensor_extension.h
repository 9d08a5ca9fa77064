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

// A channel's sums over the low and the high 16 bits of its matrix entries. `TensorBases` sees to
// it that each fits a word.
struct HalfSums {
  uint32_t low, high;
};

template <TensorUnit kUnit, uint32_t kSlots>
class Extension {
  using Matrix = ByteMatrix<kSlots>;
  static constexpr uint32_t kSteps = Matrix::kSteps;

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

  static RNSIGN_DEVICE RowPair<HalfSums> Join(const uint32_t* d) {
    const auto planes = [d](uint32_t i) { return AddShifted<8>(d[i], d[i + 1]); };
    return {{planes(0), planes(4)}, {planes(2), planes(6)}};
  }

  template <class Sink>
  static RNSIGN_DEVICE void ByWarpGroup(Fragment (&a)[kSteps], uint32_t matrix, const Sink& sink) {
    // The slots whose sums fit in registers beside the residues.
    constexpr uint32_t kChunk = kSlots <= 9 ? kSlots : kSlots / 2;
    // Several chunks have too many descriptors to keep in registers, so each is made where it is
    // used.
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
