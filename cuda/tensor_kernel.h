// gpu-tensor's power kernel. The matrix from A to B depends on the prime, so a block works modulo
// one prime of one key.
#pragma once

#include "core/exponentiation.h"
#include "cuda/tensor_modulus.h"
#include "cuda/window_table.h"

namespace rnsign::cuda {

// Secret.
template <size_t kBits>
struct TensorPrime {
  ByteMatrix<kTensorSlots<kBits>> a_to_b;
  TensorNumber<kBits> one;            // A mod p
  TensorNumber<kBits> to_montgomery;  // A^3 mod p
};

template <KeySize kSize>
struct TensorBuilder {
  static constexpr size_t kBits = PrimeBits(kSize);

  static void Fill(TensorConstants<kBits>& out) { out.Fill(ModulusBits(kSize)); }

  static void Fill(const BigInt& prime, TensorPrime<kBits>& out) {
    const BigInt& radix = TensorBases::For(kBits).a().product();
    FillAToB<kBits>(prime, out.a_to_b);
    out.one.Encode(Mod(radix, prime));
    out.to_montgomery.Encode(PowMod(radix, 3, prime));
  }

  static std::vector<BigInt> ResultTerms(const BigInt& prime) {
    return TensorBases::For(kBits).ResultTerms(prime);
  }
};

template <KeySize kKeySize, TensorUnit kUnit, Residence kResidence, uint32_t kBlockThreads,
          uint32_t kWindowBits>
class TensorKernel {
  static constexpr size_t kBits = PrimeBits(kKeySize);
  static constexpr bool kSharesChannels = kResidence != Residence::kMatrices;
  using Modulus = TensorModulus<kBits, kUnit, kBlockThreads, kSharesChannels>;
  static constexpr uint32_t kSlots = Modulus::kSlots;

 public:
  static constexpr KeySize kSize = kKeySize;
  static constexpr uint32_t kChannels = 4 * kSlots;
  static constexpr Schedule kSchedule = {
      .exponent_bits = kBits, .window_bits = kWindowBits, .lowest_power = 0};
  static constexpr uint32_t kThreads = kBlockThreads;
  static constexpr uint32_t kMinBlocks = 1;
  static constexpr uint32_t kPowersPerBlock = kThreads / 2;
  static constexpr uint32_t kKeyGroup = kPowersPerBlock;
  static constexpr Architectures kArchitectures = ArchitecturesOf(kUnit);

  using Builder = TensorBuilder<kSize>;
  using Constants = TensorConstants<kBits>;
  using Prime = TensorPrime<kBits>;

 private:
  using Pair = typename Modulus::Pair;
  using Residues = typename Modulus::Residues;
  using Number = TensorNumber<kBits>;

  // Entry 0 is `Prime::one`, the same for every row, and takes no room in the table. In shared
  // memory it follows what the modulus keeps there, and the table follows it.
  static constexpr uint32_t kStored = kSchedule.entries() - 1;
  static constexpr uint32_t kTableAt =
      Modulus::kSharedBytes + (kSharesChannels ? sizeof(Number) : 0);
  static constexpr uint32_t kWordsThatFit =
      (kMostSharedBytes - kTableAt) / (kStored * kThreads * 16) * 4;
  static constexpr uint32_t kSharedWords =
      kResidence == Residence::kWindowTableToo ? std::min(4 * kSlots, kWordsThatFit) : 0;
  using Table = WindowTable<kStored, 4 * kSlots, SharedPart{kSharedWords, kThreads, kTableAt}>;

 public:
  static constexpr uint32_t kSharedBytes = kTableAt + Table::kSharedBytes;

  static RNSIGN_DEVICE void Run(const Launch& launch) {
    if constexpr (kCanCompile<kUnit>) {
      constexpr Schedule kLocalSchedule = kSchedule;
      const auto& constants = *static_cast<const Constants*>(launch.constants);
      const auto [group, which] = launch.Deal(simt::Block());
      const uint32_t first_row = group * kKeyGroup;
      const uint32_t row = first_row + UpperRowInBlock();
      const auto& prime = launch.Prime<TensorKernel>(first_row, which);
      if constexpr (kSharesChannels) Modulus::CopyTogether(SharedOne(), prime.tables.one);
      {
        Table table;
        Residues x = {};
        TensorKernel machine(constants, prime.tables, table, x);
        machine.Enter(launch, row, which, constants, prime.tables);
        Exponentiate(machine, kLocalSchedule, prime.digits);
        machine.Leave(launch, constants);
      }
      Modulus::WipeShared(kTableAt);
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
    for (uint32_t i = 0; i < 2 * kSlots; ++i) {
      if (Modulus::IsUsed(i / kSlots, i % kSlots))
        x_[i / kSlots][i % kSlots] = SelectEntry(digit, i / kSlots, i % kSlots);
    }
  }
  RNSIGN_DEVICE void Multiply(uint32_t digit) {
    pass_.Next();
    p_.Multiply(x_, [&](uint32_t base, uint32_t s) { return SelectEntry(digit, base, s); });
  }
  RNSIGN_DEVICE void Square() { p_.Square(x_); }

 private:
  RNSIGN_DEVICE TensorKernel(const Constants& constants, const Prime& prime, Table& table,
                             Residues& x)
      : p_(constants, prime.a_to_b),
        one_(kSharesChannels ? SharedOne() : prime.one),
        table_(table),
        x_(x) {}

  static RNSIGN_DEVICE Number& SharedOne() {
    return *reinterpret_cast<Number*>(simt::SharedMemory() + Modulus::kSharedBytes);
  }

  RNSIGN_DEVICE Pair SelectEntry(uint32_t digit, uint32_t base, uint32_t s) {
    const uint32_t one = one_.residues[base][s];
    const uint32_t word = 2 * (base * kSlots + s);
    return {table_.Select(digit - 1, word, pass_, one),
            table_.Select(digit - 1, word + 1, pass_, one)};
  }

  // The first multiplication reduces the operand, to x / A. The second makes that xA.
  RNSIGN_DEVICE void Enter(const Launch& launch, uint32_t row, uint32_t which,
                           const Constants& constants, const Prime& prime) {
    // With a path around this loop, ptxas spills in the exponentiation at RSA-3072.
    uint32_t i = 0;
    RNSIGN_NO_UNROLL
    do {
      const Pair word = {launch.OperandWord(row, which, i), launch.OperandWord(row + 8, which, i)};
      p_.Absorb(kBaseA, x_[kBaseA], word);
      p_.Absorb(kBaseB, x_[kBaseB], word);
    } while (++i < launch.operands.words);
    RNSIGN_NO_UNROLL
    for (uint32_t step = 0; step < 2; ++step)
      p_.Multiply(x_, step == 0 ? constants.input_factor : prime.to_montgomery);
  }

  RNSIGN_DEVICE void Leave(const Launch& launch, const Constants& constants) const {
    const auto [group, which] = launch.DealAgain(simt::Block());
    const uint32_t row = group * kKeyGroup + UpperRowInBlock();
    uint32_t* upper = launch.Weights(row, which);
    uint32_t* lower = launch.Weights(row + 8, which);
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) {
      const Channel channel = p_.ChannelAt(kBaseA, s);
      const uint32_t own = 4 * s + QuadMember();
      upper[own] = channel.Redc(MulAdd(x_[kBaseA][s].upper, constants.to_weights[s]));
      lower[own] = channel.Redc(MulAdd(x_[kBaseA][s].lower, constants.to_weights[s]));
    }
  }

  const Modulus p_;
  const Number& one_;
  Table& table_;
  Pass pass_;
  // The accumulator. With an array among these members, nvcc can lose sight of where `table_` lies,
  // and then reads it a word at a time.
  Residues& x_;
};

}  // namespace rnsign::cuda
