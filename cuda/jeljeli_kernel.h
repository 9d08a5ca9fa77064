// gpu-jeljeli: reduction by the explicit CRT, as core/rns/tables.h sets it out.
//
// Built for latency. A whole block works on one exponentiation, with a quad of lanes to a channel.
// Each lane keeps a quarter of its channel's matrix column and window table in registers, so a
// multiplication costs one barrier and touches no memory but the block's weights.
#pragma once

#include "core/bytes.h"
#include "core/constant_time.h"
#include "core/exponentiation.h"
#include "core/rns/builder.h"
#include "cuda/channel.h"
#include "cuda/simt.h"

namespace rnsign::cuda {

template <KeySize kKeySize>
class JeljeliKernel {
  static constexpr uint32_t kQuad = 4;

 public:
  static constexpr KeySize kSize = kKeySize;
  static constexpr uint32_t kChannels =
      RoundUp(JeljeliChannels(PrimeBits(kSize), kChannelBits), simt::kWarpSize / kQuad);
  static constexpr Schedule kSchedule = {.exponent_bits = PrimeBits(kSize), .window_bits = 5};
  static constexpr uint32_t kThreads = kQuad * kChannels;
  static constexpr uint32_t kMinBlocks = 1;
  static constexpr uint32_t kPowersPerBlock = 1;
  static constexpr uint32_t kKeyGroup = 1;
  static constexpr Architectures kArchitectures{};

  using Builder = JeljeliBuilder<kSize, kChannelBits, kChannels>;
  using Constants = JeljeliConstants<kChannels>;
  using Prime = JeljeliPrime<kChannels>;

 private:
  static constexpr uint32_t kRows = kChannels / kQuad;
  static constexpr uint32_t kEntries = kSchedule.entries() / kQuad;

  struct alignas(16) Quarter {
    uint32_t weights[kRows];
  };
  // Multiplications take turns with two buffers, so that none needs a second barrier.
  using Shared = Quarter[2][kQuad];

 public:
  static constexpr uint32_t kSharedBytes = sizeof(Shared);

  static RNSIGN_DEVICE void Run(const Launch& launch) {
    constexpr Schedule kLocalSchedule = kSchedule;
    const auto& constants = *static_cast<const Constants*>(launch.constants);
    const auto [row, which] = launch.Deal(simt::Block());
    const auto& prime = launch.Prime<JeljeliKernel>(row, which);

    JeljeliKernel machine(constants, prime.tables);
#ifdef __CUDA_ARCH__
#pragma unroll 16  // So that the loads overlap.
#endif
    for (uint32_t i = 0; i < launch.operands.words; ++i) {
      machine.x_ = machine.channel_.Absorb(machine.x_, launch.OperandWord(row, which, i));
    }
    machine.MultiplyBy(constants.moduli.input_factor[Own()]);
    Exponentiate(machine, kLocalSchedule, prime.digits);

    simt::SyncBlock();
    const Piece piece = launch.DealAgain(simt::Block());
    if (Member() == 0) {
      launch.Weights(piece.group, piece.prime)[Own()] = machine.WeightOfProduct(1);
      SharedWeight(0) = SharedWeight(1) = 0;
    }
  }

  RNSIGN_DEVICE void Store(uint32_t entry) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kEntries; ++i)
      table_[i] = Select(MaskIfEqual(Entry(i), entry), x_, table_[i]);
  }
  RNSIGN_DEVICE void Load(uint32_t digit) { x_ = SelectEntry(digit); }
  RNSIGN_DEVICE void Multiply(uint32_t digit) { MultiplyBy(SelectEntry(digit)); }
  RNSIGN_DEVICE void Square() { MultiplyBy(x_); }

 private:
  RNSIGN_DEVICE JeljeliKernel(const Constants& constants, const Prime& prime)
      : channel_(Channel::Of(constants.moduli, Own())),
        to_weight_(constants.to_weights[Own()]),
        minus_m_(prime.reduced_terms[kChannels][Own()]) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kRows; ++i)
      terms_[i] = prime.reduced_terms[Member() * kRows + i][Own()];
  }

  static RNSIGN_DEVICE uint32_t Own() { return simt::Thread() / kQuad; }
  static RNSIGN_DEVICE uint32_t Member() { return simt::Thread() % kQuad; }
  static RNSIGN_DEVICE uint32_t Entry(uint32_t i) { return Member() * kEntries + i; }

  static RNSIGN_DEVICE uint32_t& SharedWeight(uint32_t buffer) {
    return simt::Shared<Shared>()[buffer][Own() / kRows].weights[Own() % kRows];
  }

  static RNSIGN_DEVICE uint32_t QuadSum(uint32_t value) {
    value += simt::Shuffle(value, simt::Lane() ^ 1);
    return value + simt::Shuffle(value, simt::Lane() ^ 2);
  }

  RNSIGN_DEVICE uint32_t SelectEntry(uint32_t digit) const {
    uint32_t found = 0;
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kEntries; ++i) found |= table_[i] & MaskIfEqual(Entry(i), digit);
    return QuadSum(found);
  }

  RNSIGN_DEVICE uint32_t WeightOfProduct(uint32_t y) const {
    return channel_.Multiply(channel_.Multiply(x_, y), to_weight_);
  }

  RNSIGN_DEVICE void MultiplyBy(uint32_t y) {
    buffer_ ^= 1;
    const uint32_t own_weight = WeightOfProduct(y);
    if (Member() == 0) SharedWeight(buffer_) = own_weight;
    simt::SyncBlock();

    const Quarter& quarter = simt::Shared<Shared>()[buffer_][Member()];
    Column columns[2];  // Two chains, to halve the wait for the multiplier.
    uint32_t shares = 0;
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kRows; ++i) {
      shares += AlphaShare(quarter.weights[i]);
      MulAccumulate(columns[i % 2], quarter.weights[i], terms_[i]);
    }
    // Below 2^49, so it crosses the quad as two parts that cannot overflow.
    const uint64_t part = channel_.Fold(columns[0]) + channel_.Fold(columns[1]);
    const uint64_t sum = (uint64_t{QuadSum(static_cast<uint32_t>(part >> 24))} << 24) +
                         QuadSum(static_cast<uint32_t>(part) & 0xffffff);
    x_ = channel_.Redc(MulAdd(AlphaFromShares(QuadSum(shares)), minus_m_, sum));
  }

  Channel channel_;
  uint32_t to_weight_;
  uint32_t minus_m_;
  uint32_t terms_[kRows];
  uint32_t table_[kEntries] = {};
  uint32_t x_ = 0;  // The accumulator's residue, the same in each lane of the quad.
  uint32_t buffer_ = 0;
};

}  // namespace rnsign::cuda
