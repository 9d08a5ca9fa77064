// gpu-kawamura: RNS Montgomery multiplication, as core/rns/tables.h sets it out.
//
// Four lanes share an exponentiation, each with a quarter of the channels of both bases in its
// registers. The matrices depend on no key, so the whole block reads one copy in shared memory and
// each row may have a key of its own. The four lanes lie eight apart: neighbours then read the
// same matrix words, which halves the cost of a 16-byte load.
#pragma once

#include "core/bytes.h"
#include "core/exponentiation.h"
#include "core/rns/builder.h"
#include "cuda/channel.h"
#include "cuda/simt.h"
#include "cuda/window_table.h"

namespace rnsign::cuda {

template <KeySize kKeySize>
class KawamuraKernel {
  static constexpr uint32_t kMembers = 4;
  static constexpr uint32_t kSpacing = simt::kWarpSize / kMembers;

 public:
  static constexpr KeySize kSize = kKeySize;
  static constexpr uint32_t kChannels =
      RoundUp(KawamuraChannels(PrimeBits(kSize), kChannelBits), kMembers);
  // With wider windows, the tables of all resident threads would not fit in an H100's L2 cache.
  static constexpr Schedule kSchedule = {.exponent_bits = PrimeBits(kSize), .window_bits = 3};
  static constexpr uint32_t kThreads = 128;
  static constexpr uint32_t kMinBlocks = kChannels <= 36 ? 3 : 2;
  static constexpr uint32_t kPowersPerBlock = kThreads / kMembers;
  static constexpr uint32_t kKeyGroup = 1;
  static constexpr Architectures kArchitectures{};

  using Builder = KawamuraBuilder<kSize, kChannelBits, kChannels>;
  using Constants = KawamuraConstants<kChannels>;
  using Prime = KawamuraPrime<kChannels>;

 private:
  static constexpr uint32_t kSlots = kChannels / kMembers;
  using Residues = uint32_t[kSlots];

  // The part of a matrix that takes one member's channels to another's.
  struct alignas(16) Tile {
    uint32_t words[kSlots][kSlots];
  };
  using Matrix = Tile[kMembers][kMembers];

  struct Shared {
    Matrix a_to_b, b_to_a;
    ChannelModuli<kChannels> a, b;
    uint32_t product_factor[kChannels];
    uint32_t minus_b[kChannels];
  };

  using Table = WindowTable<kSchedule.entries(), 2 * kSlots>;

 public:
  static constexpr uint32_t kSharedBytes = sizeof(Shared);

  static RNSIGN_DEVICE void Run(const Launch& launch) {
    constexpr Schedule kLocalSchedule = kSchedule;
    FillShared(*static_cast<const Constants*>(launch.constants));
    const uint32_t warp = (simt::Block() * kThreads + simt::Thread()) / simt::kWarpSize;
    const uint32_t power = warp * kSpacing + simt::Lane() % kSpacing;
    const auto [row, which] = launch.Deal(power);
    const auto& prime = launch.Prime<KawamuraKernel>(row, which);

    Table table;
    KawamuraKernel machine(prime.tables, table);
    machine.Enter(launch, row, which);
    Exponentiate(machine, kLocalSchedule, prime.digits);
    const Piece piece = launch.DealAgain(power);
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s)
      launch.Weights(piece.group, piece.prime)[Own(s)] = machine.x_[1][s];
  }

  RNSIGN_DEVICE void Store(uint32_t entry) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < 2 * kSlots; ++i) table_.At(entry, i) = x_[i / kSlots][i % kSlots];
  }
  RNSIGN_DEVICE void Load(uint32_t digit) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < 2 * kSlots; ++i)
      x_[i / kSlots][i % kSlots] = table_.Select(digit, i, pass_);
  }
  RNSIGN_DEVICE void Multiply(uint32_t digit) {
    pass_.Next();
    MultiplyBy(
        [&](uint32_t base, uint32_t s) { return table_.Select(digit, base * kSlots + s, pass_); });
  }
  RNSIGN_DEVICE void Square() {
    MultiplyBy([&](uint32_t base, uint32_t s) { return x_[base][s]; });
  }

 private:
  RNSIGN_DEVICE KawamuraKernel(const Prime& prime, Table& table) : prime_(prime), table_(table) {}

  static RNSIGN_DEVICE uint32_t Member() { return simt::Lane() / kSpacing; }
  // The channel in this lane's slot `s`.
  static RNSIGN_DEVICE uint32_t Own(uint32_t s) { return Member() * kSlots + s; }

  static RNSIGN_DEVICE void FillShared(const Constants& constants) {
    auto& shared = simt::Shared<Shared>();
    for (uint32_t k = simt::Thread(); k < kChannels * kChannels; k += kThreads) {
      const uint32_t i = k / kChannels;
      const uint32_t j = k % kChannels;
      shared.a_to_b[i / kSlots][j / kSlots].words[i % kSlots][j % kSlots] = constants.a_to_b[i][j];
      shared.b_to_a[i / kSlots][j / kSlots].words[i % kSlots][j % kSlots] = constants.b_to_a[i][j];
    }
    if (const uint32_t i = simt::Thread(); i < kChannels) {
      shared.product_factor[i] = constants.product_factor[i];
      shared.minus_b[i] = constants.b_to_a[kChannels][i];
    } else if (i == kChannels) {
      shared.a = constants.a;
      shared.b = constants.b;
    }
    simt::SyncBlock();
  }

  RNSIGN_DEVICE void Enter(const Launch& launch, uint32_t row, uint32_t which) {
    const auto& shared = simt::Shared<Shared>();
    RNSIGN_NO_UNROLL
    for (uint32_t i = 0; i < launch.operands.words; ++i) {
      const uint32_t word = launch.OperandWord(row, which, i);
      RNSIGN_UNROLL
      for (uint32_t s = 0; s < kSlots; ++s) {
        x_[0][s] = Channel::Of(shared.a, Own(s)).Absorb(x_[0][s], word);
        x_[1][s] = Channel::Of(shared.b, Own(s)).Absorb(x_[1][s], word);
      }
    }
    RNSIGN_NO_UNROLL
    for (uint32_t step = 0; step < 2; ++step) {
      const uint32_t* in_a = step == 0 ? shared.a.input_factor : prime_.to_montgomery[0];
      const uint32_t* in_b = step == 0 ? shared.b.input_factor : prime_.to_montgomery[1];
      MultiplyBy([&](uint32_t base, uint32_t s) { return (base == 0 ? in_a : in_b)[Own(s)]; });
    }
  }

  // columns += weights . matrix. Returns the weights' alpha.
  static RNSIGN_DEVICE uint32_t Extend(const Residues& weights, const Matrix& matrix,
                                       Column (&columns)[kSlots]) {
    uint32_t shares = 0;
    RNSIGN_NO_UNROLL
    for (uint32_t source = 0; source < kMembers; ++source) {
      const Tile& tile = matrix[source][Member()];
      RNSIGN_UNROLL
      for (uint32_t i = 0; i < kSlots; ++i) {
        const uint32_t weight =
            simt::Shuffle(weights[i], source * kSpacing + simt::Lane() % kSpacing);
        shares += AlphaShare(weight);
        RNSIGN_UNROLL
        for (uint32_t j = 0; j < kSlots; ++j) MulAccumulate(columns[j], weight, tile.words[i][j]);
      }
    }
    return AlphaFromShares(shares);
  }

  // x = xy / A mod p, where `y(base, slot)` gives the other operand.
  template <class Operand>
  RNSIGN_DEVICE void MultiplyBy(const Operand& y) {
    const auto& shared = simt::Shared<Shared>();
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) {
      const Channel a = Channel::Of(shared.a, Own(s));
      x_[0][s] = a.Multiply(a.Multiply(x_[0][s], y(0, s)), prime_.to_quotient[Own(s)]);
    }

    Column quotient[kSlots];
    Extend(x_[0], shared.a_to_b, quotient);
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) {
      const Channel b = Channel::Of(shared.b, Own(s));
      // Two products of a residue and a constant: below 4m^2.
      const uint64_t product = MulAdd(b.Multiply(x_[1][s], y(1, s)), shared.product_factor[Own(s)]);
      x_[1][s] =
          b.Redc(MulAdd(b.Redc(b.Fold(quotient[s])), prime_.quotient_factor[Own(s)], product));
    }

    Column result[kSlots];
    const uint32_t alpha = Extend(x_[1], shared.b_to_a, result);
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) {
      const Channel a = Channel::Of(shared.a, Own(s));
      x_[0][s] = a.Redc(MulAdd(alpha, shared.minus_b[Own(s)], a.Fold(result[s])));
    }
  }

  const Prime& prime_;
  Table& table_;
  Pass pass_;
  Residues x_[2] = {};  // The accumulator, in bases A and B.
};

}  // namespace rnsign::cuda
