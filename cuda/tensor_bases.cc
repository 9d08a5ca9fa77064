#include "cuda/tensor_bases.h"

#include <algorithm>

#include "core/secret.h"
#include "cuda/layout.h"

namespace rnsign::cuda {
namespace {

constexpr uint64_t kW = uint64_t{1} << 32;
constexpr uint32_t kHalfWord = 1 << 16;

uint32_t ByteWorth(size_t row) { return uint32_t{1} << (row % 4 * 8); }

uint32_t MulMod(uint32_t x, uint32_t y, uint32_t modulus) { return uint64_t{x} * y % modulus; }

// With r = W mod m, an entry v of a_to_b is stored as v mod r and v / r, so that the sums over
// those two halves are the two words of a number that is congruent to the column's sum. These are
// the largest primes for which
//
//   both halves fit 16 bits, and the low sum a word:   r <= 2^16, m / r < 2^16, S r < W
//   residues stay below 2^31:                          (2^31)^2 / W + S m / r + m < 2^31
std::vector<uint32_t> ModuliOfB(size_t count, uint64_t byte_sum) {
  const uint64_t largest_radix = std::min<uint64_t>(kHalfWord, (kW - 1) / byte_sum);
  std::vector<uint32_t> moduli;
  for (uint64_t quotient = 5; moduli.size() < count; ++quotient) {
    for (uint64_t r = kW % quotient + quotient; r <= largest_radix; r += quotient) {
      const uint64_t m = (kW - r) / quotient;
      const bool fits = m / r < kHalfWord && byte_sum * (m / r) + m < kW / 4;
      if (fits && moduli.size() < count && IsPrime(m)) moduli.push_back(m);
    }
  }
  return moduli;
}

}  // namespace

TensorBases::TensorBases(size_t bits)
    : a_(kChannelBits, TensorChannelsOfA(bits)),
      byte_sum_(4 * 255 * a_.size()),
      b_(ModuliOfB(TensorChannelsOfB(bits), byte_sum_)) {
  scales_[kBaseA].resize(FirstOfA());
  for (const uint32_t m : a_.moduli())
    scales_[kBaseA].push_back(ModWord(-Inverse(b_.product(), m), m));
  for (const uint32_t m : b_.moduli())
    scales_[kBaseB].push_back(ModWord(Inverse(a_.product(), m) * ChannelRadix(), m));
  CheckBounds(bits);
}

const TensorBases& TensorBases::For(size_t bits) {
  static const std::array all = {TensorBases(512), TensorBases(1024), TensorBases(1536),
                                 TensorBases(2048)};
  return all.at(bits / 512 - 1);
}

uint32_t TensorBases::Modulus(Base base, size_t channel) const {
  if (base == kBaseB) return b_.moduli().at(channel);
  return channel < FirstOfA() ? 0 : a_.moduli().at(channel - FirstOfA());
}

uint32_t TensorBases::Encode(Base base, size_t channel, const BigInt& x, int scalings) const {
  const uint32_t m = Modulus(base, channel);
  if (m == 0) return 0;
  uint32_t residue = ModWord(x, m);
  for (int i = 0; i < scalings; ++i) residue = MulMod(residue, scales_[base][channel], m);
  return residue;
}

void TensorBases::TabulateAToB(const BigInt& p, MatrixSink sink) const {
  SecretVector<uint32_t> factors;  // q enters z_B as q p W^2 / A^2.
  for (size_t j = 0; j < channels(); ++j) factors.push_back(Encode(kBaseB, j, p, /*scalings=*/2));

  // t is xy / (B^2 W), and the CRT weight of q is -xy / (p A_i).
  const BigInt to_product = b_.product() * b_.product() * ChannelRadix();
  for (size_t i = 0; i < a_.size(); ++i) {
    const uint32_t a = a_.moduli()[i];
    const uint32_t weight = ModWord(-to_product * Inverse(p, a) * a_.InverseTerm(i), a);
    for (size_t j = 0; j < channels(); ++j) {
      const uint32_t b = b_.moduli()[j];
      const uint32_t radix = kW % b;
      const uint32_t term = MulMod(ModWord(a_.terms()[i], b), factors[j], b);
      for (size_t row = 4 * (FirstOfA() + i); row < 4 * (FirstOfA() + i + 1); ++row) {
        const uint32_t entry = MulMod(MulMod(weight, ByteWorth(row), a), term, b);
        sink(row, j, entry / radix * kHalfWord + entry % radix);
      }
    }
  }
}

uint32_t TensorBases::WeightInB(size_t row) const {
  const size_t j = row / 4;
  const uint32_t b = b_.moduli()[j];
  return ModWord(Inverse(scales_[kBaseB][j], b) * b_.InverseTerm(j) * ByteWorth(row), b);
}

// z is the sum of each byte's term, less alpha B. Scaled for base A, that leaves alpha itself to
// add.
void TensorBases::TabulateBToA(MatrixSink sink) const {
  for (size_t row = 0; row < 4 * channels(); ++row) {
    const uint32_t weight = WeightInB(row);
    const size_t share = CeilDiv(uint64_t{weight} * kHalfWord, b_.moduli()[row / 4]);
    RNSIGN_CHECK(share < kHalfWord);
    sink(row, 0, share * kHalfWord);
    const BigInt term = weight * b_.terms()[row / 4];
    for (size_t i = FirstOfA(); i < channels(); ++i) sink(row, i, Encode(kBaseA, i, term));
  }
}

uint32_t TensorBases::ToWeight(size_t channel) const {
  if (channel < FirstOfA()) return 0;
  return ModWord(-b_.product() * a_.InverseTerm(channel - FirstOfA()) * ChannelRadix(),
                 Modulus(kBaseA, channel));
}

std::vector<BigInt> TensorBases::ResultTerms(const BigInt& p) const {
  const BigInt inverse = Inverse(a_.product(), p);
  std::vector<BigInt> terms(FirstOfA());
  for (const BigInt& term : a_.terms()) terms.push_back(Mod(term * inverse, p));
  return terms;
}

// The matrix from B to A is the same for every key, so its sums are bounded by its very entries.
void TensorBases::CheckBounds(size_t bits) const {
  const BigInt largest = 2 * byte_sum_ * PowerOfTwo(bits);
  RNSIGN_CHECK(FirstOfA() > 0 && a_.product() >= 2 * largest && b_.product() >= 2 * largest);

  std::vector<uint64_t> low(channels());
  std::vector<uint64_t> high(channels());
  mpq_class excess(largest, b_.product());  // By how much the estimate of alpha can be too large.
  excess.canonicalize();
  TabulateBToA([&](size_t row, size_t channel, uint32_t entry) {
    const uint32_t byte = row % 4 == 3 ? 127 : 255;  // Of a residue below 2^31.
    low[channel] += byte * (entry % kHalfWord);
    high[channel] += byte * (entry / kHalfWord);
    if (channel == 0)
      excess += byte * (mpq_class(entry) / kW - mpq_class(WeightInB(row)) / b_.moduli()[row / 4]);
  });
  RNSIGN_CHECK(excess < 1 && high[0] < kW);

  for (size_t i = FirstOfA(); i < channels(); ++i) {
    const uint32_t m = Modulus(kBaseA, i);
    const uint64_t gap = kW / 4 - m;
    const BigInt residue = low[i] + kHalfWord + kW / 4 + (high[i] >> 14) * gap;
    RNSIGN_CHECK(residue * residue / kW + m < kW);  // So t fits a word.
  }
}

}  // namespace rnsign::cuda
