// The constants of tensor_bases.h, laid out as the kernels read them.
#pragma once

#include <cstdint>

#include "core/bytes.h"
#include "cuda/layout.h"
#include "cuda/tensor_bases.h"
#include "cuda/tensor_ops.h"

namespace rnsign::cuda {

// A quad of lanes holds a number: lane q has channels q, q + 4, and so on, one to a slot.
template <size_t kBits>
inline constexpr uint32_t kTensorSlots = TensorChannelsOfB(kBits) / 4;

// An input byte for each row, and four columns, the byte planes, for each output channel.
template <uint32_t kSlots>
struct alignas(16) ByteMatrix {
  static constexpr uint32_t kSteps = CeilDiv(kSlots, 2);  // Of 32 rows, which is two slots.
  static constexpr uint32_t kSlotBytes = 4 * kTileBytes;  // One slot's 16 columns, in one step.

  // Places the planes so that all four sums of a channel land in the lane that owns it.
  void Set(size_t row, size_t channel, uint32_t entry) {
    for (size_t plane = 0; plane < 4; ++plane) {
      const size_t tile = plane / 2 * 2 + row % 32 / 16;
      const size_t column = channel % 4 * 2 + plane % 2;
      bytes[row / 32][channel / 4][tile * kTileBytes + column * 16 + row % 16] =
          static_cast<uint8_t>(entry >> (8 * plane));
    }
  }

  uint8_t bytes[kSteps][kSlots][kSlotBytes];
};

// A value for each channel. Those of a lane lie together, so that one load fetches 16 bytes.
template <class T, uint32_t kSlots>
struct alignas(16) PerChannel {
  static constexpr uint32_t kRun = 16 / sizeof(T);

  template <class Function>
  void Fill(const Function& value_of) {
    for (uint32_t channel = 0; channel < 4 * kSlots; ++channel)
      values[channel / 4 / kRun][channel % 4][channel / 4 % kRun] = value_of(channel);
  }

  // Of the calling lane's channel in that slot.
  RNSIGN_DEVICE const T& operator[](uint32_t slot) const {
    return values[slot / kRun][simt::Thread() % 4][slot % kRun];
  }

  T values[CeilDiv(kSlots, kRun)][4][kRun];
};

// A number that is the same for every row.
template <size_t kBits>
struct TensorNumber {
  void Encode(const BigInt& x, int scalings = 1) {
    for (const Base base : {kBaseA, kBaseB})
      residues[base].Fill(
          [&](size_t i) { return TensorBases::For(kBits).Encode(base, i, x, scalings); });
  }

  PerChannel<uint32_t, kTensorSlots<kBits>> residues[2];
};

// What every multiplication reads, apart from the matrices.
template <uint32_t kSlots>
struct TensorChannels {
  struct alignas(8) Modulus {
    uint32_t modulus, negated_inverse;
  };

  PerChannel<Modulus, kSlots> moduli[2];
  PerChannel<uint32_t, kSlots> minus_a;  // Modulo W.
};

// The same for every modulus of up to that many bits.
template <size_t kBits>
struct TensorConstants {
  void Fill(size_t input_bits) {
    const TensorBases& bases = TensorBases::For(kBits);
    bases.TabulateBToA([&](size_t row, size_t i, uint32_t entry) { b_to_a.Set(row, i, entry); });
    for (const Base base : {kBaseA, kBaseB}) {
      channels.moduli[base].Fill([&](size_t i) {
        const uint32_t m = bases.Modulus(base, i);
        return typename TensorChannels<kTensorSlots<kBits>>::Modulus{m, NegatedInverse(m)};
      });
    }
    channels.minus_a.Fill([&](size_t i) { return 0 - bases.Modulus(kBaseA, i); });
    input_factor.Encode(PowerOfTwo(input_bits), /*scalings=*/2);
    to_weights.Fill([&](size_t i) { return bases.ToWeight(i); });
  }

  ByteMatrix<kTensorSlots<kBits>> b_to_a;
  TensorChannels<kTensorSlots<kBits>> channels;
  // Horner's rule leaves an input unscaled, and divided by W for each word. This makes up for both.
  TensorNumber<kBits> input_factor;
  PerChannel<uint32_t, kTensorSlots<kBits>> to_weights;
};

template <size_t kBits>
void FillAToB(const BigInt& modulus, ByteMatrix<kTensorSlots<kBits>>& out) {
  TensorBases::For(kBits).TabulateAToB(
      modulus, [&](size_t row, size_t j, uint32_t entry) { out.Set(row, j, entry); });
}

}  // namespace rnsign::cuda
