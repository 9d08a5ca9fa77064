// Computes the tables of rns_tables.h, and asserts the bounds that they rely on.
#pragma once

#include <vector>

#include "core/big_int.h"
#include "core/key_size.h"
#include "core/rns/base.h"
#include "core/rns/tables.h"

namespace rnsign {

// W^words, for the words of an input of this size.
inline BigInt InputFactor(KeySize size) { return PowerOfTwo(ModulusBits(size)); }

// Fills all but `input_factor`, which depends on how numbers are held.
template <size_t kWidth>
void FillModuli(const RnsBase& base, ChannelModuli<kWidth>& out) {
  for (size_t i = 0; i < base.size(); ++i) {
    out.modulus[i] = base.moduli()[i];
    out.negated_inverse[i] = NegatedInverse(base.moduli()[i]);
  }
  base.Residues(out.radix, ChannelRadix());
}

// The two bases of an RNS Montgomery multiplication, whose radix is A.
struct BasePair {
  BasePair(size_t channel_bits, size_t a_channels, size_t b_channels)
      : a(channel_bits, a_channels), b(channel_bits, b_channels, /*skip=*/a_channels) {}

  // A result is held in B, in Montgomery's form. Weighted by it, these add up to its value mod p.
  std::vector<BigInt> ResultTerms(const BigInt& prime) const {
    const BigInt inverse = Inverse(a.product(), prime);
    std::vector<BigInt> terms;
    for (const BigInt& term : b.terms()) terms.push_back(Mod(term * inverse, prime));
    return terms;
  }

  BigInt ToMontgomery(const BigInt& prime) const { return PowMod(a.product(), 3, prime); }

  RnsBase a, b;
};

template <KeySize kSize, size_t kChannelBits, size_t kChannels, size_t kWidth = kChannels>
class KawamuraBuilder {
 public:
  static void Fill(KawamuraConstants<kChannels, kWidth>& out) {
    const auto& [a, b] = Bases();
    const BigInt least = 8 * kChannels * PowerOfTwo(PrimeBits(kSize));
    RNSIGN_CHECK(a.product() >= least && b.product() >= least);

    FillModuli(a, out.a);
    FillModuli(b, out.b);
    a.Residues(out.a.input_factor, InputFactor(kSize));
    // Neither factor of that first product is divided by B_j, so this one is divided twice.
    b.Tabulate(out.b.input_factor, [&](size_t j) -> BigInt {
      return InputFactor(kSize) * b.InverseTerm(j) * b.InverseTerm(j);
    });
    b.Tabulate(out.product_factor, [&](size_t j) -> BigInt { return b.terms()[j] * OverA(j); });
    for (size_t i = 0; i < kChannels; ++i) b.Residues(out.a_to_b[i], a.terms()[i]);
    for (size_t j = 0; j <= kChannels; ++j)
      a.Residues(out.b_to_a[j], b.terms()[j] * ChannelRadix());
  }

  static void Fill(const BigInt& prime, KawamuraPrime<kWidth>& out) {
    const auto& [a, b] = Bases();
    a.Tabulate(out.to_quotient, [&](size_t i) -> BigInt {
      return -Inverse(prime, a.moduli()[i]) * a.InverseTerm(i) * ChannelRadix() * ChannelRadix();
    });
    b.Tabulate(out.quotient_factor,
               [&](size_t j) -> BigInt { return prime * b.InverseTerm(j) * OverA(j); });
    const BigInt cube = Bases().ToMontgomery(prime);
    a.Residues(out.to_montgomery[0], cube);
    b.Tabulate(out.to_montgomery[1], [&](size_t j) -> BigInt { return cube * b.InverseTerm(j); });
  }

  static std::vector<BigInt> ResultTerms(const BigInt& prime) { return Bases().ResultTerms(prime); }

 private:
  static const BasePair& Bases() {
    static const BasePair bases(kChannelBits, kChannels, kChannels);
    return bases;
  }

  // W^2 / A mod b_j.
  static BigInt OverA(size_t j) {
    return Inverse(Bases().a.product(), Bases().b.moduli()[j]) * ChannelRadix() * ChannelRadix();
  }
};

template <KeySize kSize, size_t kChannelBits, size_t kChannels, size_t kWidth = kChannels>
class JeljeliBuilder {
 public:
  static void Fill(JeljeliConstants<kWidth>& out) {
    const BigInt largest = 2 * kChannels * PowerOfTwo(kChannelBits + PrimeBits(kSize));
    RNSIGN_CHECK(Base().product() >= 2 * largest * largest);

    FillModuli(Base(), out.moduli);
    Base().Residues(out.moduli.input_factor, InputFactor(kSize));
    Base().Tabulate(out.to_weights, [](size_t i) -> BigInt {
      return Base().InverseTerm(i) * ChannelRadix() * ChannelRadix();
    });
  }

  static void Fill(const BigInt& prime, JeljeliPrime<kChannels, kWidth>& out) {
    const std::vector<BigInt> terms = ResultTerms(prime);
    for (size_t i = 0; i <= kChannels; ++i) {
      Base().Residues(out.reduced_terms[i], terms[i] * ChannelRadix());
    }
  }

  // Weighted by the CRT weights of a result, these add up to its value modulo p. The last is
  // -M mod p: adding it alpha times cannot go below zero, as subtracting alpha M mod p could.
  static std::vector<BigInt> ResultTerms(const BigInt& prime) {
    std::vector<BigInt> terms;
    for (const BigInt& term : Base().terms()) terms.push_back(Mod(term, prime));
    return terms;
  }

 private:
  static const RnsBase& Base() {
    static const RnsBase base(kChannelBits, kChannels);
    return base;
  }
};

}  // namespace rnsign
