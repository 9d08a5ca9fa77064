// The check of check_kernel.h, on tensor cores: s < n and s^e mod n = input, for a block of rows
// under one key. It reads the output bytes, the input and tables made from the public key, and
// nothing that the other kernels computed from.
//
// The multiplication leaves a u below 2Sn that is congruent to s^e. That is the input exactly if
// k = (u + n - input) / n is a whole number, and then k is from 1 to 2S. So each channel of B works
// k out for itself. If all find the same k in that range, then u + n - input and kn are equal
// modulo B and below B. Zeros in the tables take u or n - input out of the sum, and leave no such
// k for any input but 0. Padding never gives 0, and the host checks every blind signature again.
#pragma once

#include "core/keys/public_key.h"
#include "cuda/tensor_modulus.h"
#include "cuda/window_table.h"

namespace rnsign::cuda {

template <KeySize kSize, uint32_t kRows>
class TensorCheck {
 public:
  // More threads would leave each too few registers, so a block may take its rows in two passes.
  static constexpr uint32_t kThreads = std::min(2 * kRows, 256U);

 private:
  static constexpr size_t kBits = ModulusBits(kSize);
  using Modulus = TensorModulus<kBits, TensorUnit::kWgmma, kThreads, /*kSharesChannels=*/true>;
  static constexpr uint32_t kSlots = Modulus::kSlots;
  static constexpr uint32_t kQuotientBits = 18;
  using Pair = typename Modulus::Pair;
  using Residues = typename Modulus::Residues;

 public:
  static constexpr uint32_t kMinBlocks = 1;
  static constexpr uint32_t kRowsPerBlock = kRows;
  static constexpr uint32_t kSharedBytes = Modulus::kSharedBytes;
  static constexpr Architectures kArchitectures = ArchitecturesOf(TensorUnit::kWgmma);

  using Constants = TensorConstants<kBits>;
  struct Tables {
    ByteMatrix<kSlots> a_to_b;
    TensorNumber<kBits> last_factor;  // s enters as s / A, which leaves s^e / A^(2e - 1).
    // In B. Each makes up for its Redc, and `one` for those of Horner's rule too.
    PerChannel<uint32_t, kSlots> one, over_n;
  };

  static void Fill(Constants& out) { out.Fill(kBits); }

  static void Fill(const PublicKey& key, Tables& out) {
    const TensorBases& bases = TensorBases::For(kBits);
    RNSIGN_CHECK(2 * bases.byte_sum() <= 1U << kQuotientBits &&
                 PowerOfTwo(kBits + kQuotientBits) < bases.b().product());
    const BigInt& n = key.modulus();
    const BigInt& w = ChannelRadix();
    FillAToB<kBits>(n, out.a_to_b);
    out.last_factor.Encode(PowMod(bases.a().product(), 2 * key.exponent(), n));
    out.one.Fill([&](size_t j) { return bases.Encode(kBaseB, j, PowerOfTwo(kBits) * w); });
    out.over_n.Fill([&](size_t j) {
      const uint32_t m = bases.Modulus(kBaseB, j);
      return ModWord(Inverse(bases.Encode(kBaseB, j, n), m) * w, m);
    });
  }

  static RNSIGN_DEVICE void Run(const Launch& launch) {
    if constexpr (kCanCompile<TensorUnit::kWgmma>) {
      const uint32_t first_row = simt::Block() * kRows;
      const auto& constants = launch.CheckConstants<Constants>();
      const auto& key = launch.Key<PublicTables<kSize>>(first_row);
      const auto& tables = launch.CheckTables<Tables>(first_row);
      const Modulus n(constants, tables.a_to_b);
      // The shuffle tells the compiler that a warp's lanes stay together.
      const uint32_t warp = simt::Shuffle(simt::Thread() / simt::kWarpSize, 0);
      RNSIGN_NO_UNROLL
      for (uint32_t rows = 16 * warp; rows < kRows; rows += kThreads / 2)
        CheckRows(launch, first_row + rows + simt::Lane() / 4, n, constants, key, tables);
    }
  }

 private:
  // The quad's two: `row`, and the one 8 on.
  static RNSIGN_DEVICE void CheckRows(const Launch& launch, uint32_t row, const Modulus& n,
                                      const Constants& constants, const PublicTables<kSize>& key,
                                      const Tables& tables) {
    Residues x = {};
    const Pair s_is_reduced = Read(launch.signatures, row, key, [&](Pair word, Pair /*of_gap*/) {
      n.Absorb(kBaseA, x[kBaseA], word);
      n.Absorb(kBaseB, x[kBaseB], word);
    });
    n.Multiply(x, constants.input_factor);
    Raise(n, x, key.exponent);
    n.Multiply(x, tables.last_factor);

    Pair rest[kSlots];  // n - input, which is the gap and 1.
    RNSIGN_UNROLL
    for (Pair& residues : rest) residues = {1, 1};
    const Pair input_is_reduced = Read(launch.inputs, row, key, [&](Pair /*word*/, Pair of_gap) {
      n.Absorb(kBaseB, rest, of_gap);
    });

    const Pair congruent = SumIsMultiple(n, tables, x[kBaseB], rest);
    const uint32_t good = Select(MaskIfEqual(QuadMember(), 0U),
                                 s_is_reduced.upper & input_is_reduced.upper & congruent.upper,
                                 s_is_reduced.lower & input_is_reduced.lower & congruent.lower);
    if (Declassify(good) && QuadMember() < 2)
      launch.verdicts[row + 8 * QuadMember()] = Verdict::kPassed;
  }

  // Hands `take` the words of the number in each of the quad's rows, from the lowest up, with those
  // of its gap: n - 1 - number. Returns 1 for a row whose number is below n, and otherwise 0.
  template <class Take>
  static RNSIGN_DEVICE Pair Read(const uint32_t* rows, uint32_t row, const PublicTables<kSize>& key,
                                 const Take& take) {
    Pair borrow = {1, 1};
    RNSIGN_NO_UNROLL
    for (uint32_t i = 0; i < kWords<kSize>; ++i) {
      const Pair word = {SwapBytes(rows[WordIndex<kSize>(row, i)]),
                         SwapBytes(rows[WordIndex<kSize>(row + 8, i)])};
      Pair of_gap = {key.modulus[i], key.modulus[i]};
      borrow = {SubtractWord(of_gap.upper, word.upper, borrow.upper),
                SubtractWord(of_gap.lower, word.lower, borrow.lower)};
      take(word, of_gap);
    }
    return {borrow.upper ^ 1, borrow.lower ^ 1};
  }

  // x = x^e / A^(e - 1) mod n. The exponent is public. A wrong signature is not, so its copy lies
  // in a table, which is wiped.
  static RNSIGN_DEVICE void Raise(const Modulus& n, Residues& x, uint64_t e) {
    // An entry that the compiler cannot foresee keeps the table out of registers.
    WindowTable<2, 4 * kSlots> table;
    const auto word = [&](uint32_t i) -> uint32_t& { return table.At(e % 2, i); };
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < 2 * kSlots; ++i) {
      word(2 * i) = x[i / kSlots][i % kSlots].upper;
      word(2 * i + 1) = x[i / kSlots][i % kSlots].lower;
    }
    // As e is odd, every run of squarings ends in a multiplication.
    int bit = kExponentBits - 1;
    while (bit > 0 && e >> bit == 0) --bit;
    RNSIGN_NO_UNROLL
    while (bit > 0) {
      RNSIGN_NO_UNROLL
      do {
        n.Square(x);
        --bit;
      } while (bit > 0 && (e >> bit & 1) == 0);
      n.Multiply(x, [&](uint32_t base, uint32_t s) {
        return Pair{word(2 * (base * kSlots + s)), word(2 * (base * kSlots + s) + 1)};
      });
    }
  }

  // Whether u + rest is kn, with k in range. Returns 1 or 0 for each row, in every lane of the
  // quad.
  static RNSIGN_DEVICE Pair SumIsMultiple(const Modulus& n, const Tables& tables,
                                          const Pair (&u)[kSlots], const Pair (&rest)[kSlots]) {
    Pair first = {};
    Pair differences = {};
    RNSIGN_UNROLL
    for (uint32_t s = 0; s < kSlots; ++s) {
      const Channel channel = n.ChannelAt(kBaseB, s);
      const Pair k = {Quotient(channel, tables, s, u[s].upper, rest[s].upper),
                      Quotient(channel, tables, s, u[s].lower, rest[s].lower)};
      if (s == 0) first = {FromQuadLeader(k.upper), FromQuadLeader(k.lower)};
      differences.upper |= k.upper ^ first.upper;
      differences.lower |= k.lower ^ first.lower;
    }
    return {IsZeroInQuad(differences.upper | (first.upper - 1) >> kQuotientBits),
            IsZeroInQuad(differences.lower | (first.lower - 1) >> kQuotientBits)};
  }

  // k in one channel, fully reduced.
  static RNSIGN_DEVICE uint32_t Quotient(const Channel& channel, const Tables& tables, uint32_t s,
                                         uint32_t u, uint32_t rest) {
    const uint32_t sum = u + channel.Redc(MulAdd(rest, tables.one[s]));
    const uint32_t k = channel.Redc(MulAdd(sum, tables.over_n[s]));
    return k - (channel.modulus & ~MaskFromBit((k - channel.modulus) >> 31));
  }

  static RNSIGN_DEVICE uint32_t IsZeroInQuad(uint32_t word) {
    word |= simt::Shuffle(word, simt::Lane() ^ 1);
    word |= simt::Shuffle(word, simt::Lane() ^ 2);
    return MaskIfEqual(word, 0U) & 1;
  }
};

}  // namespace rnsign::cuda
