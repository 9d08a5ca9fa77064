// Karatsuba's method in constant time: signs and carries are secret, and only ever become masks.
//
// `Base` has the schoolbook `Product` and `Square`, and `Add` and `Subtract` as in limbs.h, for
// lengths that are multiples of its `kBlock`. Operands of `kSplitFrom` limbs or more are split.
// A product t has 2n limbs and overlaps no operand.
#pragma once

#include "cpu/limbs.h"

namespace rnsign::cpu {

inline constexpr size_t kNeverSplit = kMaxLimbs + 1;

template <class Base, size_t kSplitFrom>
class Karatsuba {
 public:
  // Seo et al., Algorithm 2: a0 b1 + a1 b0 is (a0 + a1)(b0 + b1) - a0 b0 - a1 b1.
  static void AdditiveProduct(Limb* t, const Limb* a, const Limb* b, size_t n) {
    if (!Splits(n)) return Base::Product(t, a, b, n);
    const size_t h = n / 2;
    Limbs sums;
    Limbs middle;
    const Limb a_carry = Base::Add(sums.data(), a, a + h, h);
    const Limb b_carry = Base::Add(&sums[h], b, b + h, h);
    AdditiveProduct(t, a, b, h);
    AdditiveProduct(t + n, a + h, b + h, h);
    AdditiveProduct(middle.data(), sums.data(), &sums[h], h);

    // Each carry weighs 2^(64h), so their own product lies above all of `middle`.
    Limb top = a_carry & b_carry;
    top += AddIf(b_carry, &middle[h], sums.data(), h);
    top += AddIf(a_carry, &middle[h], &sums[h], h);
    top -= Base::Subtract(middle.data(), middle.data(), t, n);
    top -= Base::Subtract(middle.data(), middle.data(), t + n, n);
    AddMiddle(t, middle, top, n);
  }

  // a0 b1 + a1 b0 is a0 b0 + a1 b1 - (a0 - a1)(b0 - b1), and no operand outgrows its half.
  static void SubtractiveProduct(Limb* t, const Limb* a, const Limb* b, size_t n) {
    if (!Splits(n)) return Base::Product(t, a, b, n);
    const size_t h = n / 2;
    Limbs apart;
    Limbs cross;
    Limbs middle;
    const Limb signs_differ = HalvesApart(apart.data(), a, h) ^ HalvesApart(&apart[h], b, h);
    SubtractiveProduct(t, a, b, h);
    SubtractiveProduct(t + n, a + h, b + h, h);
    SubtractiveProduct(cross.data(), apart.data(), &apart[h], h);

    const Limb carry = Base::Add(middle.data(), t, t + n, n);
    const Limb top_if_less = carry - Base::Subtract(apart.data(), middle.data(), cross.data(), n);
    const Limb top_if_more = carry + Base::Add(middle.data(), middle.data(), cross.data(), n);
    const Limb more = MaskFromBit(signs_differ);
    SelectLimbs(middle.data(), more, middle.data(), apart.data(), n);
    AddMiddle(t, middle, Select(more, top_if_more, top_if_less), n);
  }

  // Seo et al., Algorithm 3: the same, and the cross term is never negative.
  static void Square(Limb* t, const Limb* a, size_t n) {
    if (!Splits(n)) return Base::Square(t, a, n);
    const size_t h = n / 2;
    Limbs cross;
    Limbs middle;
    HalvesApart(middle.data(), a, h);
    Square(t, a, h);
    Square(t + n, a + h, h);
    Square(cross.data(), middle.data(), h);
    Limb top = Base::Add(middle.data(), t, t + n, n);
    top -= Base::Subtract(middle.data(), middle.data(), cross.data(), n);
    AddMiddle(t, middle, top, n);
  }

 private:
  static bool Splits(size_t n) {
    if (n > kMaxLimbs) return false;
    return n >= kSplitFrom && n % (2 * Base::kBlock) == 0;
  }

  // r = mask ? a : b
  static void SelectLimbs(Limb* r, Limb mask, const Limb* a, const Limb* b, size_t n) {
    for (size_t i = 0; i < n; ++i) r[i] = Select(mask, a[i], b[i]);
  }

  // r += bit * a, and a is spent. Returns the carry.
  static Limb AddIf(Limb bit, Limb* r, Limb* a, size_t n) {
    const Limb mask = MaskFromBit(bit);
    for (size_t i = 0; i < n; ++i) a[i] &= mask;
    return Base::Add(r, r, a, n);
  }

  // r = |a[0, h) - a[h, 2h)|. Returns 1 if the difference was negative.
  static Limb HalvesApart(Limb* r, const Limb* a, size_t h) {
    Limbs reversed;
    const Limb negative = Base::Subtract(r, a, a + h, h);
    Base::Subtract(reversed.data(), a + h, a, h);
    SelectLimbs(r, MaskFromBit(negative), reversed.data(), r, h);
    return negative;
  }

  // t += (top, middle) * 2^(64 n / 2), and `middle` is spent.
  static void AddMiddle(Limb* t, Limbs& middle, Limb top, size_t n) {
    const size_t h = n / 2;
    top += Base::Add(t + h, t + h, middle.data(), n);
    std::fill_n(middle.begin(), h, 0);
    middle[0] = top;
    Base::Add(t + n + h, t + n + h, middle.data(), h);
  }
};

}  // namespace rnsign::cpu
