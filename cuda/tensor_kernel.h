// gpu-tensor: the multiplication of tensor_tables.h. The matrix from A to B depends on the prime,
// so a block works modulo one prime of one key, on sixteen rows for each of its warps.
#pragma once

#include <type_traits>

#include "core/exponentiation.h"
#include "cuda/channel.h"
#include "cuda/tensor_extension.h"
#include "cuda/window_table.h"

namespace rnsign::cuda {

// How much a block keeps in shared memory. What does not go there is read through the cache.
enum class Residence : uint8_t { kMatrices, kChannelsToo, kWindowTableToo };

template <KeySize kKeySize, TensorUnit kUnit, Residence kResidence, uint32_t kBlockThreads>
class TensorKernel {
  static constexpr uint32_t kSlots = kTensorSlots<kKeySize>;

 public:
  static constexpr KeySize kSize = kKeySize;
  static constexpr uint32_t kChannels = 4 * kSlots;
  // The masked pass costs so much beside so quick a multiplication that two bits is the best
  // window.
  static constexpr Schedule kSchedule = {
      .exponent_bits = PrimeBits(kSize), .window_bits = 2, .lowest_power = 0};
  static constexpr uint32_t kThreads = kBlockThreads;
  static constexpr uint32_t kMinBlocks = 1;
  static constexpr uint32_t kPowersPerBlock = kThreads / 2;
  static constexpr uint32_t kKeyGroup = kPowersPerBlock;
  static constexpr Architectures kArchitectures =
      kUnit == TensorUnit::kWgmma ? Architectures{90, 90} : Architectures{80};

  using Builder = TensorBuilder<kSize>;
  using Constants = TensorConstants<kSlots>;
  using Prime = TensorPrime<kSlots>;

 private:
  using Pair = RowPair<uint32_t>;
  using Residues = Pair[2][kSlots];  // In bases A and B.
  using Channels = TensorChannels<kSlots>;

  // Entry 0 is `Channels::one`, the same for every row, and takes no room.
  static constexpr uint32_t kStored = kSchedule.entries() - 1;
  static constexpr bool kTableIsShared = kResidence == Residence::kWindowTableToo;
  using Table =
      WindowTable<std::conditional_t<kTableIsShared, SharedWords<kStored, 4 * kSlots, kThreads>,
                                     LocalWords<kStored, 4 * kSlots>>>;

  // A block has as much of this as its residence says.
  struct Shared {
    ByteMatrix<kSlots> a_to_b, b_to_a;
    Channels channels;
    typename SharedWords<kStored, 4 * kSlots, kThreads>::Memory table;
  };

 public:
  static constexpr uint32_t kSharedBytes =
      std::array{offsetof(Shared, channels), offsetof(Shared, table),
                 sizeof(Shared)}[static_cast<size_t>(kResidence)];

  static RNSIGN_DEVICE void Run(const Launch& launch) {
    if constexpr (kCanCompile<kUnit>) {
      constexpr Schedule kLocalSchedule = kSchedule;
      const auto& constants = *static_cast<const Constants*>(launch.constants);
      const uint32_t which = simt::Block() % 2;
      const uint32_t first_row = simt::Block() / 2 * kKeyGroup;
      const uint32_t row = first_row + simt::Thread() / simt::kWarpSize * 16 + simt::Lane() / 4;
      const auto& prime = launch.Key<KeyImage<TensorKernel>>(first_row).primes[which];
      FillShared(constants, prime.tables);
      {
        Table table = NewTable();
        Residues x = {};
        TensorKernel machine(prime.tables, table, x);
        machine.Enter(launch, row, constants, prime.tables);
        Exponentiate(machine, kLocalSchedule, prime.digits);
        machine.Leave(constants, launch.Weights(row, which), launch.Weights(row + 8, which));
      }
      simt::SyncBlock();
      for (uint32_t i = simt::Thread(); i < kSharedBytes / sizeof(Chunk); i += kThreads) {
        (&simt::Shared<Chunk>())[i] = {};
      }
    }
  }

  RNSIGN_DEVICE void Store(uint32_t entry) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < 2 * kSlots; ++i) {
      table_.At(entry - 1, 2 * i) = x_[i / kSlots][i % kSlots].upper;
      table_.At(entry - 1, 2 * i + 1) = x_[i / kSlots][i % kSlots].lower;
    }
  }
  RNSIGN_DEVICE void Load(uint32_t digit) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < 2 * kSlots; ++i)
      x_[i / kSlots][i % kSlots] = SelectEntry(digit, i / kSlots, i % kSlots);
  }
  RNSIGN_DEVICE void Multiply(uint32_t digit) {
    MultiplyBy([&](uint32_t base, uint32_t s) { return SelectEntry(digit, base, s); });
  }
  RNSIGN_DEVICE void Square() {
    MultiplyBy([&](uint32_t base, uint32_t s) { return x_[base][s]; });
  }

 private:
  struct alignas(16) [[gnu::may_alias]] Chunk {
    uint32_t words[4];
  };

  RNSIGN_DEVICE TensorKernel(const Prime& prime, Table& table, Residues& x)
      : channels_(kResidence == Residence::kMatrices ? prime.channels
                                                     : simt::Shared<Shared>().channels),
        table_(table),
        x_(x) {}

  // The channel in this lane's slot `s`.
  static RNSIGN_DEVICE uint32_t Own(uint32_t s) { return 4 * s + simt::Thread() % 4; }

  static RNSIGN_DEVICE Table NewTable() {
    if constexpr (kTableIsShared) {
      return Table(simt::Shared<Shared>().table);
    } else {
      return Table();
    }
  }

  template <class T>
  static RNSIGN_DEVICE void CopyTogether(T& target, const T& source) {
    for (uint32_t i = simt::Thread(); i < sizeof(T) / sizeof(Chunk); i += kThreads) {
      reinterpret_cast<Chunk*>(&target)[i] = reinterpret_cast<const Chunk*>(&source)[i];
    }
  }

  static RNSIGN_DEVICE void FillShared(const Constants& constants, const Prime& prime) {
    auto& shared = simt::Shared<Shared>();
    CopyTogether(shared.a_to_b, prime.a_to_b);
    CopyTogether(shared.b_to_a, constants.b_to_a);
    if constexpr (kResidence != Residence::kMatrices) CopyTogether(shared.channels, prime.channels);
    if constexpr (kUnit == TensorUnit::kWgmma) PublishToWgmma();
    simt::SyncBlock();
  }

  RNSIGN_DEVICE Channel ChannelAt(uint32_t base, uint32_t s) const {
    const auto [modulus, negated_inverse] = channels_.moduli[base][Own(s)];
    return {modulus, negated_inverse, /*radix=*/0};
  }

  RNSIGN_DEVICE Pair SelectEntry(uint32_t digit, uint32_t base, uint32_t s) {
    const uint32_t one = channels_.one[base][Own(s)];
    const uint32_t word = 2 * (base * kSlots + s);
    return {table_.Select(digit - 1, word, one), table_.Select(digit - 1, word + 1, one)};
  }

  // Horner's rule, because an input's bytes, unlike a residue's, can overflow `JoinPlanes`.
  RNSIGN_DEVICE void Enter(const Launch& launch, uint32_t row, const Constants& constants,
                           const Prime& prime) {
    RNSIGN_NO_UNROLL
    for (uint32_t i = 0; i < kWords<kSize>; ++i) {
      const Pair word = {InputWord<kSize>(launch, row, i), InputWord<kSize>(launch, row + 8, i)};
      RNSIGN_UNROLL
      for (uint32_t k = 0; k < 2 * kSlots; ++k) {
        const Channel channel = ChannelAt(k / kSlots, k % kSlots);
        Pair& x = x_[k / kSlots][k % kSlots];
        x = {channel.Absorb(x.upper, word.upper), channel.Absorb(x.lower, word.lower)};
      }
    }
    RNSIGN_NO_UNROLL
    for (uint32_t step = 0; step < 2; ++step) {
      const auto& factor = step == 0 ? constants.input_factor : prime.to_montgomery;
      MultiplyBy([&](uint32_t base, uint32_t s) {
        return Pair{factor[base][Own(s)], factor[base][Own(s)]};
      });
    }
  }

  RNSIGN_DEVICE void Leave(const Constants& constants, uint32_t* upper, uint32_t* lower) const {
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) {
      upper[Own(s)] = ChannelAt(1, s).Multiply(x_[1][s].upper, constants.to_weights[Own(s)]);
      lower[Own(s)] = ChannelAt(1, s).Multiply(x_[1][s].lower, constants.to_weights[Own(s)]);
    }
  }

  // x[base][s] = Redc(a * b + sums)
  RNSIGN_DEVICE void Reduce(uint32_t base, uint32_t s, Pair a, Pair b, RowPair<uint64_t> sums) {
    const Channel channel = ChannelAt(base, s);
    x_[base][s] = {channel.Redc(MulAdd(a.upper, b.upper, sums.upper)),
                   channel.Redc(MulAdd(a.lower, b.lower, sums.lower))};
  }

  // Channel 0 sums each byte's term over B, in units of 2^-32. Rounding those down loses less than
  // kByteSum units, which the added half covers. The quad's first lane has it.
  static RNSIGN_DEVICE uint32_t Alpha(uint64_t sum) {
    return simt::Shuffle(static_cast<uint32_t>((sum + (1U << 31)) >> 32), simt::Lane() & ~3U);
  }

  // x = xy / A mod p, where `y(base, slot)` gives the other operand.
  template <class Operand>
  RNSIGN_DEVICE void MultiplyBy(const Operand& y) {
    const auto& shared = simt::Shared<Shared>();
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) Reduce(0, s, x_[0][s], y(0, s), {});
    Extension<kUnit, kSlots>::Run(x_[0], shared.a_to_b, [&](uint32_t s, RowPair<uint64_t> sums) {
      Reduce(1, s, x_[1][s], y(1, s), sums);
    });
    Pair alpha = {};
    Extension<kUnit, kSlots>::Run(x_[1], shared.b_to_a, [&](uint32_t s, RowPair<uint64_t> sums) {
      if (s == 0) alpha = {Alpha(sums.upper), Alpha(sums.lower)};
      const uint32_t minus_b = channels_.minus_b[Own(s)];
      Reduce(0, s, alpha, {minus_b, minus_b}, sums);
    });
  }

  const Channels& channels_;
  Table& table_;
  // The accumulator. With an array among these members, nvcc can lose sight of where `table_` lies,
  // and then reads it a word at a time.
  Residues& x_;
};

}  // namespace rnsign::cuda
