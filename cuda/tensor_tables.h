// The constants of gpu-tensor: RNS Montgomery multiplication in which each base extension is a
// product of bytes by a matrix. Each input byte has a row of its own, so every constant factor
// folds into the matrix. A number x is held as x mod a_i in base A, and as x W / A mod b_j in base
// B.
//
//   t     = Redc(x_A y_A)
//   z_B   = Redc(x_B y_B + bytes(t) . a_to_b)             z = (xy + qp) / A
//   sums  = bytes(z_B) . b_to_a
//   alpha = floor(sums[0] / W + 1/2)                      channel 0 of A has no modulus
//   z_A   = Redc(sums + alpha minus_b)
#pragma once

#include <cstdint>

#include "core/bytes.h"
#include "core/rns_builder.h"
#include "cuda/layout.h"
#include "cuda/tensor_ops.h"

namespace rnsign::cuda {

// A quad of lanes holds a number: lane q has channels q, q + 4, and so on, one to a slot. Sizes are
// rounded up to what one or two wgmma shapes cover.
template <KeySize kSize>
inline constexpr uint32_t kTensorSlots = std::array{5U, 9U, 14U, 18U}[Index(kSize)];

// An input byte for each row, and four columns, the byte planes, for each output channel.
template <uint32_t kSlots>
struct alignas(16) ByteMatrix {
  static constexpr uint32_t kSteps = CeilDiv(kSlots, 2);  // Of 32 rows, which is two slots.
  static constexpr uint32_t kSlotBytes = 4 * kTileBytes;  // One slot's 16 columns, in one step.

  // Places the planes so that all four sums of a channel land in the lane that owns it.
  void Set(size_t row, size_t channel, uint32_t value) {
    for (size_t plane = 0; plane < 4; ++plane) {
      const size_t tile = plane / 2 * 2 + row % 32 / 16;
      const size_t column = channel % 4 * 2 + plane % 2;
      bytes[row / 32][channel / 4][tile * kTileBytes + column * 16 + row % 16] =
          static_cast<uint8_t>(value >> (8 * plane));
    }
  }

  uint8_t bytes[kSteps][kSlots][kSlotBytes];
};

template <uint32_t kSlots>
struct TensorConstants {
  ByteMatrix<kSlots> b_to_a;
  uint32_t input_factor[2][4 * kSlots];  // See ChannelModuli.
  uint32_t to_weights[4 * kSlots];       // Takes z_B to the CRT weights that FinishKernel reads.
};

// A value for each channel. Those of a lane lie together, so that one load fetches 16 bytes.
template <class T, uint32_t kSlots>
struct alignas(16) PerChannel {
  static constexpr uint32_t kRun = 16 / sizeof(T);

  void Set(size_t channel, T value) {
    values[channel / 4 / kRun][channel % 4][channel / 4 % kRun] = value;
  }
  RNSIGN_DEVICE const T& operator[](uint32_t channel) const {
    return values[channel / 4 / kRun][channel % 4][channel / 4 % kRun];
  }

  T values[CeilDiv(kSlots, kRun)][4][kRun];
};

// What every multiplication reads, apart from the matrices.
template <uint32_t kSlots>
struct TensorChannels {
  struct alignas(8) Modulus {
    uint32_t modulus, negated_inverse;
  };

  PerChannel<Modulus, kSlots> moduli[2];
  PerChannel<uint32_t, kSlots> minus_b;
  PerChannel<uint32_t, kSlots> one[2];  // A mod p. Secret.
};

// Secret.
template <uint32_t kSlots>
struct TensorPrime {
  ByteMatrix<kSlots> a_to_b;
  TensorChannels<kSlots> channels;
  uint32_t to_montgomery[2][4 * kSlots];
};

template <KeySize kSize>
class TensorBuilder {
  static constexpr uint32_t kSlots = kTensorSlots<kSize>;
  static constexpr uint32_t kChannels = 4 * kSlots;
  using Residues = uint32_t[2][kChannels];

 public:
  // The bytes of a number add up to less than this. So q < kByteSum A, and alpha < kByteSum.
  static constexpr uint64_t kByteSum = uint64_t{4} * 255 * kChannels;

  // Redc keeps a residue below 2m only while its argument is below mW. A product takes up 4m^2 of
  // that, and a column's sum kByteSum m, so W - 4m must cover kByteSum.
  static constexpr uint32_t kLeastGap = 1 << 15;
  static_assert(uint64_t{4} * kLeastGap >= kByteSum);

  static const BasePair& Bases() {
    static const BasePair bases(kChannelBits, kChannels - 1, kChannels, kLeastGap);
    return bases;
  }

  static void Fill(TensorConstants<kSlots>& out) {
    const auto& [a, b] = Bases();
    // Operands below 2 kByteSum P then give a z below that too, and below B / 2: alpha is exact.
    const BigInt least = 4 * kByteSum * PowerOfTwo(PrimeBits(kSize));
    RNSIGN_CHECK(a.product() >= least && b.product() >= least);

    for (size_t row = 0; row < 4 * kChannels; ++row) {
      const size_t j = row / 4;
      const BigInt weight =
          Mod(ByteWorth(row) * Inverse(Scale(j), b.moduli()[j]) * b.InverseTerm(j), b.moduli()[j]);
      const BigInt term = weight * b.terms()[j] * ChannelRadix();
      out.b_to_a.Set(row, 0, static_cast<uint32_t>(BigInt(term / b.product()).get_ui()));
      for (size_t i = 0; i < a.size(); ++i)
        out.b_to_a.Set(row, i + 1, ModWord(term, a.moduli()[i]));
    }
    // An input's residues in B arrive unscaled, so this factor is scaled twice.
    Encode(InputFactor(kSize), out.input_factor);
    b.Tabulate(out.input_factor[1],
               [&](size_t j) -> BigInt { return Scale(j) * out.input_factor[1][j]; });
    b.Tabulate(out.to_weights, [&](size_t j) -> BigInt { return b.InverseTerm(j) * a.product(); });
  }

  static void Fill(const BigInt& prime, TensorPrime<kSlots>& out) {
    const auto& [a, b] = Bases();
    uint32_t factor[kChannels];
    b.Tabulate(factor, [&](size_t j) -> BigInt { return prime * Scale(j) * Scale(j); });
    for (size_t row = 4; row < 4 * kChannels; ++row) {
      const size_t i = row / 4 - 1;
      const BigInt weight =
          Mod(-ByteWorth(row) * ChannelRadix() * Inverse(prime, a.moduli()[i]) * a.InverseTerm(i),
              a.moduli()[i]);
      const BigInt term = weight * a.terms()[i];
      for (size_t j = 0; j < kChannels; ++j) {
        out.a_to_b.Set(row, j, uint64_t{ModWord(term, b.moduli()[j])} * factor[j] % b.moduli()[j]);
      }
    }
    const BigInt minus_b = -b.product() * ChannelRadix();
    const BigInt one = Mod(a.product(), prime);
    for (size_t i = 0; i < a.size(); ++i) {
      const uint32_t m = a.moduli()[i];
      out.channels.moduli[0].Set(i + 1, {m, NegatedInverse(m)});
      out.channels.minus_b.Set(i + 1, ModWord(minus_b, m));
      out.channels.one[0].Set(i + 1, ModWord(one, m));
    }
    for (size_t j = 0; j < kChannels; ++j) {
      const uint32_t m = b.moduli()[j];
      out.channels.moduli[1].Set(j, {m, NegatedInverse(m)});
      out.channels.one[1].Set(j, ModWord(one * Scale(j), m));
    }
    Encode(Bases().ToMontgomery(prime), out.to_montgomery);
  }

  static std::vector<BigInt> ResultTerms(const BigInt& prime) { return Bases().ResultTerms(prime); }

 private:
  static BigInt ByteWorth(size_t row) { return PowerOfTwo(row % 4 * 8); }

  // W / A mod b_j.
  static BigInt Scale(size_t j) {
    return Inverse(Bases().a.product(), Bases().b.moduli()[j]) * ChannelRadix();
  }

  static void Encode(const BigInt& x, Residues& out) {
    Bases().a.Residues(std::span(out[0]).subspan(1), x);
    Bases().b.Tabulate(out[1], [&](size_t j) -> BigInt { return x * Scale(j); });
  }
};

}  // namespace rnsign::cuda
