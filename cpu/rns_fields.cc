// The two RNS reductions of core/rns/tables.h, in AVX2 (Ochoa-Jiménez et al., section III-B).
#include "core/rns/builder.h"
#include "core/secret.h"
#include "cpu/field.h"
#include "cpu/rns_avx2.h"

namespace rnsign::cpu {
namespace {

using namespace avx2;  // NOLINT(google-build-using-namespace): the vocabulary of this file.

// An element's residues. Only vector loads and stores touch them, so they may alias limbs.
uint32_t* Residues(Limb* x) { return reinterpret_cast<uint32_t*>(x); }
const uint32_t* Residues(const Limb* x) { return reinterpret_cast<const uint32_t*>(x); }

template <class Builder, class Constants>
const Constants& SharedConstants() {
  alignas(64) static const Constants constants = [] {
    Constants filled{};
    Builder::Fill(filled);
    return filled;
  }();
  return constants;
}

// What the two fields have in common: their tables, and the way back to limbs.
template <KeySize kSize, size_t kChannels, class Builder, class Constants, class Prime>
class RnsField : public Field {
 public:
  explicit RnsField(const BigInt& prime) {
    Builder::Fill(prime, prime_[0]);
    const std::vector<BigInt> terms = Builder::ResultTerms(prime);
    for (size_t i = 0; i <= kChannels; ++i) ToWords(terms[i], terms_[i]);
  }

  std::vector<std::span<std::byte>> SecretRegions() override {
    return {std::as_writable_bytes(std::span(prime_)), std::as_writable_bytes(std::span(terms_))};
  }

 protected:
  static constexpr size_t kWidth = RoundUp(kChannels, kLanes);
  static constexpr size_t kInputWords = ModulusBits(kSize) / 32;

  // The CRT weights of a number, and then its alpha.
  struct alignas(32) Weights {
    RNSIGN_AVX2_INLINE void AppendAlpha() { words[kChannels] = EstimateAlpha<kWidth>(words); }
    uint32_t words[kWidth + 1];
  };

  const Constants& constants() const { return constants_; }
  const Prime& prime() const { return prime_[0]; }

  // Gives: less than 2^37 p.
  Limbs SumTerms(const Weights& weights) const {
    Limbs sum{};
    for (size_t i = 0; i <= kChannels; ++i) {
      sum[kPrimeLimbs] += AddProduct(sum.data(), terms_[i].data(), weights.words[i], kPrimeLimbs);
    }
    return sum;
  }

 private:
  static constexpr size_t kPrimeLimbs = PrimeBits(kSize) / kLimbBits;

  const Constants& constants_ = SharedConstants<Builder, Constants>();
  SecretVector<Prime> prime_ = SecretVector<Prime>(1);
  SecretVector<std::array<Limb, kPrimeLimbs>> terms_ = decltype(terms_)(kChannels + 1);
};

template <KeySize kSize, size_t kChannels = KawamuraChannels(PrimeBits(kSize), kChannelBits),
          size_t kWidth = RoundUp(kChannels, kLanes)>
class KawamuraField final
    : public RnsField<kSize, kChannels, KawamuraBuilder<kSize, kChannelBits, kChannels, kWidth>,
                      KawamuraConstants<kChannels, kWidth>, KawamuraPrime<kWidth>> {
 public:
  using KawamuraField::RnsField::RnsField;

  size_t element_limbs() const override { return kWidth; }

  RNSIGN_AVX2 void Enter(Limb* x, const Limbs& input) const override {
    const auto& k = this->constants();
    InputResidues(input, this->kInputWords, k.a, Residues(x));
    InputResidues(input, this->kInputWords, k.b, Residues(x) + kWidth);
    MultiplyBy(Residues(x), k.a.input_factor, k.b.input_factor);
    MultiplyBy(Residues(x), this->prime().to_montgomery[0], this->prime().to_montgomery[1]);
  }

  void Multiply(Limb* x, const Limb* y) const override {
    MultiplyBy(Residues(x), Residues(y), Residues(y) + kWidth);
  }

  void Square(Limb* x) const override { Multiply(x, x); }

  RNSIGN_AVX2 Limbs Leave(const Limb* x) const override {
    Weights weights;
    std::memcpy(weights.words, Residues(x) + kWidth, kWidth * sizeof(uint32_t));
    weights.AppendAlpha();
    return this->SumTerms(weights);
  }

 private:
  using Weights = typename KawamuraField::Weights;

  RNSIGN_AVX2 void MultiplyBy(uint32_t* x, const uint32_t* y_a, const uint32_t* y_b) const {
    const auto& k = this->constants();
    const auto& p = this->prime();
    uint32_t* x_a = x;
    uint32_t* x_b = x + kWidth;
    Weights weights;
    Sums product[kWidth / kLanes];
    Sums extended[kWidth / kLanes];

    for (size_t at = 0; at < kWidth; at += kLanes) {
      const Sums t = Redc(Spread(x_a + at) * Spread(y_a + at), k.a, at);
      Store(weights.words + at, Pack(Redc(t * Spread(&p.to_quotient[at]), k.a, at)));
      product[at / kLanes] =
          Redc(Spread(x_b + at) * Spread(y_b + at), k.b, at) * Spread(&k.product_factor[at]);
    }
    Extend(weights.words, k.a_to_b, k.b, extended);
    for (size_t at = 0; at < kWidth; at += kLanes) {
      const Sums t = product[at / kLanes] + extended[at / kLanes] * Spread(&p.quotient_factor[at]);
      const Words z = Pack(Redc(t, k.b, at));
      Store(x_b + at, z);
      Store(weights.words + at, z);
    }
    weights.AppendAlpha();
    Extend(weights.words, k.b_to_a, k.a, extended);
    for (size_t at = 0; at < kWidth; at += kLanes) Store(x_a + at, Pack(extended[at / kLanes]));
  }
};

template <KeySize kSize, size_t kChannels = JeljeliChannels(PrimeBits(kSize), kChannelBits),
          size_t kWidth = RoundUp(kChannels, kLanes)>
class JeljeliField final
    : public RnsField<kSize, kChannels, JeljeliBuilder<kSize, kChannelBits, kChannels, kWidth>,
                      JeljeliConstants<kWidth>, JeljeliPrime<kChannels, kWidth>> {
 public:
  using JeljeliField::RnsField::RnsField;

  size_t element_limbs() const override { return RoundUp(kWidth / 2, 8); }

  RNSIGN_AVX2 void Enter(Limb* x, const Limbs& input) const override {
    std::fill_n(x, element_limbs(), 0);
    InputResidues(input, this->kInputWords, this->constants().moduli, Residues(x));
    MultiplyBy(Residues(x), this->constants().moduli.input_factor);
  }

  void Multiply(Limb* x, const Limb* y) const override { MultiplyBy(Residues(x), Residues(y)); }
  void Square(Limb* x) const override { Multiply(x, x); }

  RNSIGN_AVX2 Limbs Leave(const Limb* x) const override {
    std::array<uint32_t, kWidth> one;
    one.fill(1);
    return this->SumTerms(WeightsOfProduct(Residues(x), one.data()));
  }

 private:
  using Weights = typename JeljeliField::Weights;

  RNSIGN_AVX2_INLINE Weights WeightsOfProduct(const uint32_t* x, const uint32_t* y) const {
    const auto& k = this->constants();
    Weights weights;
    for (size_t at = 0; at < kWidth; at += kLanes) {
      const Sums t = Redc(Spread(x + at) * Spread(y + at), k.moduli, at);
      Store(weights.words + at, Pack(Redc(t * Spread(&k.to_weights[at]), k.moduli, at)));
    }
    weights.AppendAlpha();
    return weights;
  }

  RNSIGN_AVX2 void MultiplyBy(uint32_t* x, const uint32_t* y) const {
    const Weights weights = WeightsOfProduct(x, y);
    Sums z[kWidth / kLanes];
    Extend(weights.words, this->prime().reduced_terms, this->constants().moduli, z);
    for (size_t at = 0; at < kWidth; at += kLanes) Store(x + at, Pack(z[at / kLanes]));
  }
};

}  // namespace

std::unique_ptr<Field> NewKawamuraField(const BigInt& prime, KeySize size) {
  return VisitKeySize(size, [&]<KeySize kSize>() -> std::unique_ptr<Field> {
    return std::make_unique<KawamuraField<kSize>>(prime);
  });
}

std::unique_ptr<Field> NewJeljeliField(const BigInt& prime, KeySize size) {
  return VisitKeySize(size, [&]<KeySize kSize>() -> std::unique_ptr<Field> {
    return std::make_unique<JeljeliField<kSize>>(prime);
  });
}

}  // namespace rnsign::cpu
