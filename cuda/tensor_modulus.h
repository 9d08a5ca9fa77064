// The multiplication of tensor_bases.h, for a block that works modulo one number, on sixteen rows
// for each of its warps. The whole block calls together. Secret: the modulus and every operand.
#pragma once

#include "cuda/channel.h"
#include "cuda/tensor_extension.h"

namespace rnsign::cuda {

// The upper of the calling quad's two rows, counting from the block's first. The lower is 8 on.
RNSIGN_DEVICE uint32_t UpperRowInBlock() {
  return simt::Thread() / simt::kWarpSize * 16 + simt::Lane() / 4;
}

RNSIGN_DEVICE uint32_t QuadMember() { return simt::Thread() % 4; }

RNSIGN_DEVICE uint32_t FromQuadLeader(uint32_t value) {
  return simt::Shuffle(value, simt::Lane() & ~3U);
}

// Both matrices lie at the start of shared memory. The channels' moduli follow them if
// `kSharesChannels`, and are otherwise read through the cache.
template <size_t kBits, TensorUnit kUnit, uint32_t kThreads, bool kSharesChannels>
class TensorModulus {
 public:
  static constexpr uint32_t kSlots = kTensorSlots<kBits>;
  using Constants = TensorConstants<kBits>;
  using Matrix = ByteMatrix<kSlots>;
  using Pair = RowPair<uint32_t>;
  using Residues = Pair[2][kSlots];  // By base and slot.

 private:
  struct Shared {
    Matrix a_to_b, b_to_a;
    TensorChannels<kSlots> channels;
  };

 public:
  static constexpr uint32_t kSharedBytes =
      kSharesChannels ? sizeof(Shared) : offsetof(Shared, channels);

  // Ends with a barrier.
  RNSIGN_DEVICE TensorModulus(const Constants& constants, const Matrix& a_to_b)
      : channels_(kSharesChannels ? simt::Shared<Shared>().channels : constants.channels) {
    auto& shared = simt::Shared<Shared>();
    CopyTogether(shared.a_to_b, a_to_b);
    CopyTogether(shared.b_to_a, constants.b_to_a);
    if constexpr (kSharesChannels) CopyTogether(shared.channels, constants.channels);
    if constexpr (kUnit == TensorUnit::kWgmma) PublishToWgmma();
    simt::SyncBlock();
  }

  template <class T>
  static RNSIGN_DEVICE void CopyTogether(T& target, const T& source) {
    for (uint32_t i = simt::Thread(); i < sizeof(T) / sizeof(Chunk); i += kThreads) {
      reinterpret_cast<Chunk*>(&target)[i] = reinterpret_cast<const Chunk*>(&source)[i];
    }
  }

  // Begins with a barrier.
  static RNSIGN_DEVICE void WipeShared(uint32_t bytes) {
    simt::SyncBlock();
    for (uint32_t i = simt::Thread(); i < bytes / sizeof(Chunk); i += kThreads) {
      (&simt::Shared<Chunk>())[i] = {};
    }
  }

  // A may need a whole slot less than B. Its matrix rows are zeros, so it can be left as it is.
  static RNSIGN_DEVICE bool IsUsed(uint32_t base, uint32_t slot) {
    return base == kBaseB || kSlots - slot <= kSlotsOfA;
  }

  RNSIGN_DEVICE Channel ChannelAt(uint32_t base, uint32_t slot) const {
    const auto [modulus, negated_inverse] = channels_.moduli[base][slot];
    return {modulus, negated_inverse, /*radix=*/0};
  }

  // One step of Horner's rule, in one base. The bytes of an input could overflow a matrix's sums.
  RNSIGN_DEVICE void Absorb(uint32_t base, Pair (&x)[kSlots], Pair word) const {
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) {
      const Channel channel = ChannelAt(base, s);
      x[s] = {channel.Absorb(x[s].upper, word.upper), channel.Absorb(x[s].lower, word.lower)};
    }
  }

  // x = xy / A mod p, where `y(base, slot)` gives the other operand.
  // Needs and gives: numbers below 2Sp. It is enough that xy is below SAp. All of that holds too
  // with any larger number up to 2^kBits in place of p.
  template <class Operand>
  RNSIGN_DEVICE void Multiply(Residues& x, const Operand& y) const {
    const auto reduce = [&](uint32_t base, uint32_t s, RowPair<uint64_t> addend) {
      const Channel channel = ChannelAt(base, s);
      const Pair factor = y(base, s);
      x[base][s] = {channel.Redc(MulAdd(x[base][s].upper, factor.upper, addend.upper)),
                    channel.Redc(MulAdd(x[base][s].lower, factor.lower, addend.lower))};
    };
    const auto& shared = simt::Shared<Shared>();
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) {
      if (IsUsed(kBaseA, s)) reduce(kBaseA, s, {});
    }
    Extension<kUnit, kSlots>::Run(x[kBaseA], shared.a_to_b,
                                  [&](uint32_t s, RowPair<HalfSums> sums) {
                                    reduce(kBaseB, s,
                                           {JoinWords(sums.upper.high, sums.upper.low),
                                            JoinWords(sums.lower.high, sums.lower.low)});
                                  });
    Pair estimate = {};
    Extension<kUnit, kSlots>::Run(
        x[kBaseB], shared.b_to_a, [&](uint32_t s, RowPair<HalfSums> sums) {
          if (s == 0) estimate = {FromQuadLeader(sums.upper.high), FromQuadLeader(sums.lower.high)};
          if (!IsUsed(kBaseA, s)) return;
          x[kBaseA][s] = {ResidueInA(sums.upper, estimate.upper, channels_.minus_a[s]),
                          ResidueInA(sums.lower, estimate.lower, channels_.minus_a[s])};
        });
  }

  RNSIGN_DEVICE void Multiply(Residues& x, const TensorNumber<kBits>& y) const {
    Multiply(x, [&](uint32_t base, uint32_t s) {
      return Pair{y.residues[base][s], y.residues[base][s]};
    });
  }

  RNSIGN_DEVICE void Square(Residues& x) const {
    Multiply(x, [&](uint32_t base, uint32_t s) { return x[base][s]; });
  }

 private:
  static constexpr uint32_t kSlotsOfA = CeilDiv(TensorChannelsOfA(kBits), 4);

  struct alignas(16) [[gnu::may_alias]] Chunk {
    uint32_t words[4];
  };

  // Alpha is the upper half of `estimate`, so it rides in on the shift. The modulus is just below
  // 2^30, so the top bits of the high sum are a quotient that leaves a residue within a word.
  static RNSIGN_DEVICE uint32_t ResidueInA(HalfSums sums, uint32_t estimate, uint32_t minus_a) {
    return AddShifted<16>(sums.low, sums.high, estimate) + (sums.high >> 14) * minus_a;
  }

  const TensorChannels<kSlots>& channels_;
};

}  // namespace rnsign::cuda
