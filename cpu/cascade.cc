// Cascade operand scanning (COS) and double operand scanning (DOS) on two lanes, under Karatsuba,
// with a separate Montgomery reduction (Seo et al., Algorithms 1 to 4).
#include "cpu/karatsuba.h"
#include "cpu/multiplier.h"
#include "cpu/two_lanes.h"

namespace rnsign::cpu {
namespace {

constexpr size_t kPairs = 4;
constexpr size_t kStrip = 2 * kPairs;  // Words.

// Eight words of a running sum, which slide up by one word with each row. Word i shares a vector
// with word i + 4, so a row's carries all move at once, and none waits for another.
//
// Each word is a high half plus a low half, at most 2^33 - 2: with a product, that fits 64 bits.
template <class Lanes>
class Cascade {
 public:
  explicit Cascade(const Word* sum) {
    for (size_t i = 0; i < kPairs; ++i) sums_[i] = Lanes::Widen(sum[i], sum[i + kPairs]);
  }

  void SetFactor(const Word* factor) {
    for (size_t i = 0; i < kPairs; ++i) factor_[i] = Lanes::Pack(factor[i], factor[i + kPairs]);
  }

  uint32_t lowest() const { return Lanes::First(sums_[0]); }

  // Adds word * factor. Returns the word that leaves at the bottom, as `entering` joins at the top.
  [[gnu::always_inline]] uint32_t Row(uint32_t word, uint32_t entering) {
    const auto both = Lanes::Both(word);
    for (size_t i = 0; i < kPairs; ++i) sums_[i] = Lanes::MulAdd(sums_[i], both, factor_[i]);
    const auto bottom = Lanes::Low(sums_[0]);
    for (size_t i = 0; i < kPairs; ++i) {
      const auto above = i + 1 < kPairs ? Lanes::Low(sums_[i + 1]) : Lanes::Slide(bottom, entering);
      sums_[i] = Lanes::Add(Lanes::High(sums_[i]), above);
    }
    return Lanes::First(bottom);
  }

  // Needs: the window is at `sum`. Leaves it at `sum + count`.
  [[gnu::always_inline]] void Rows(const Word* words, size_t count, Word* sum) {
    for (size_t i = 0; i < count; ++i) sum[i] = Row(words[i], sum[i + kStrip]);
  }

  // The final alignment, on the scalar unit. Returns the carry out.
  uint64_t Flush(Word* sum, uint64_t carry = 0) const {
    for (size_t i = 0; i < kStrip; ++i) {
      const auto word_of = i < kPairs ? Lanes::First : Lanes::Second;
      carry += word_of(sums_[i % kPairs]);
      sum[i] = static_cast<uint32_t>(carry);
      carry = (carry >> 32) + word_of(Lanes::High(sums_[i % kPairs]));
    }
    return carry;
  }

 private:
  typename Lanes::Sums sums_[kPairs];
  typename Lanes::Words factor_[kPairs];
};

Word* Words(Limb* limbs) { return reinterpret_cast<Word*>(limbs); }
const Word* Words(const Limb* limbs) { return reinterpret_cast<const Word*>(limbs); }

// Each strip leaves a sum that fits the words it has reached, so nothing is carried out of it.
template <class Lanes>
struct Strips {
  static constexpr size_t kBlock = kStrip / 2;

  static void Product(Limb* t, const Limb* a, const Limb* b, size_t n) {
    std::fill_n(t, 2 * n, 0);
    for (size_t at = 0; at < 2 * n; at += kStrip) {
      Cascade<Lanes> cascade(Words(t) + at);
      cascade.SetFactor(Words(a) + at);
      cascade.Rows(Words(b), 2 * n, Words(t) + at);
      cascade.Flush(Words(t) + at + 2 * n);
    }
  }

  // A strip meets itself, and then twice the words above it: the operand is doubled, not the sum.
  // The bit that doubling pushes out makes a last row.
  static void Square(Limb* t, const Limb* limbs, size_t n) {
    const Word* a = Words(limbs);
    std::fill_n(t, 2 * n, 0);
    for (size_t at = 0; at < 2 * n; at += kStrip) {
      Cascade<Lanes> cascade(Words(t) + 2 * at);
      cascade.SetFactor(a + at);
      cascade.Rows(a + at, kStrip, Words(t) + 2 * at);
      Word* sum = Words(t) + 2 * at + kStrip;
      uint32_t bit = 0;
      for (size_t i = at + kStrip; i < 2 * n; bit = a[i++] >> 31, ++sum) {
        *sum = cascade.Row(a[i] << 1 | bit, sum[kStrip]);
      }
      if (at + kStrip < 2 * n) *sum++ = cascade.Row(bit, 0);
      cascade.Flush(sum);
    }
  }

  // Eight words of the quotient, each chosen to clear the lowest word, and then a strip of them
  // against the rest of the modulus.
  static void Reduce(Limb* r, Limb* t, const ModulusView& m) {
    const size_t words = 2 * m.size;
    uint64_t carry = 0;
    for (Word* sum = Words(t); sum < Words(t) + words; sum += kStrip) {
      Cascade<Lanes> cascade(sum);
      cascade.SetFactor(Words(m.limbs));
      Word quotient[kStrip];
      for (size_t i = 0; i < kStrip; ++i) {
        quotient[i] = cascade.lowest() * static_cast<uint32_t>(m.negated_inverse);
        cascade.Row(quotient[i], sum[i + kStrip]);
      }
      cascade.SetFactor(quotient);
      cascade.Rows(Words(m.limbs) + kStrip, words - kStrip, sum + kStrip);
      carry = cascade.Flush(sum + words, carry);
    }
    cpu::Subtract(r, t + m.size, m.limbs, m.size, MaskFromBit(carry));
  }

  static Limb Add(Limb* r, const Limb* a, const Limb* b, size_t n) { return cpu::Add(r, a, b, n); }
  static Limb Subtract(Limb* r, const Limb* a, const Limb* b, size_t n) {
    return cpu::Subtract(r, a, b, n);
  }
};

template <class Lanes, size_t kSplitProducts, size_t kSplitSquares>
constexpr Multiplier kCascade =
    Separated<Karatsuba<Strips<Lanes>, kSplitProducts>::AdditiveProduct,
              Karatsuba<Strips<Lanes>, kSplitSquares>::Square, Strips<Lanes>::Reduce>(kStrip / 2);

}  // namespace

const Multiplier kCascadeMultiplier = kCascade<TwoLanes, 16, 32>;
const Multiplier kCascadeSchoolbookMultiplier = kCascade<TwoLanes, kNeverSplit, kNeverSplit>;
const Multiplier kCascadeKaratsubaMultiplier = kCascade<TwoLanes, 8, 16>;
const Multiplier kCascadeTwinMultiplier = kCascade<TwoLanesTwin, 8, 16>;

}  // namespace rnsign::cpu
