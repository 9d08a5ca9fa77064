// Karatsuba over the schoolbook blocks of mulx_blocks.S, followed by a separate Montgomery
// reduction (Ochoa-Jiménez et al., section III-A).
#include <array>

#include "cpu/multiplier.h"

// Each needs n to be a positive multiple of 8. A product t has 2n limbs and overlaps no operand.
extern "C" {
void RnsignMulxMultiply(uint64_t* t, const uint64_t* a, const uint64_t* b, size_t n);
void RnsignMulxSquare(uint64_t* t, const uint64_t* a, size_t n);
// r = t / R mod m, as `Multiplier` describes. Overwrites t.
void RnsignMulxReduce(uint64_t* r, uint64_t* t, const uint64_t* m, uint64_t negated_inverse,
                      size_t n);
uint64_t RnsignMulxAdd(uint64_t* r, const uint64_t* a, const uint64_t* b, size_t n);
uint64_t RnsignMulxSubtract(uint64_t* r, const uint64_t* a, const uint64_t* b, size_t n);
}

namespace rnsign::cpu {
namespace {

using Product = std::array<Limb, 2 * kMaxLimbs>;

constexpr size_t kBlock = 8;

// The shortest operands on which Karatsuba's extra additions cost less than the products they save.
constexpr size_t kKaratsubaMultiplyLimbs = 32;
constexpr size_t kKaratsubaSquareLimbs = 64;

bool Splits(size_t n, size_t threshold) { return n >= threshold && n % (2 * kBlock) == 0; }

// r = mask ? a : b
void SelectLimbs(Limb* r, Limb mask, const Limb* a, const Limb* b, size_t n) {
  for (size_t i = 0; i < n; ++i) r[i] = Select(mask, a[i], b[i]);
}

// r = |a[0, h) - a[h, 2h)|. Returns 1 if the difference was negative.
Limb HalvesApart(Limb* r, const Limb* a, size_t h) {
  Limbs reversed;
  const Limb negative = RnsignMulxSubtract(r, a, a + h, h);
  RnsignMulxSubtract(reversed.data(), a + h, a, h);
  SelectLimbs(r, MaskFromBit(negative), reversed.data(), r, h);
  return negative;
}

// t holds the products of the low and of the high halves. Adds the middle term between them:
// their sum, with `cross` added if `add_cross` is 1 and subtracted if it is 0.
void AddMiddleTerm(Limb* t, Limb* cross, Limb add_cross, size_t n) {
  const size_t h = n / 2;
  Limbs sum;
  Limbs middle;
  // Adding is subtracting the complement, and one more; `top` then counts from -2^(64n).
  const Limb complement = MaskFromBit(add_cross);
  for (size_t i = 0; i < n; ++i) cross[i] ^= complement;
  Limb top = RnsignMulxAdd(sum.data(), t, t + n, n) + add_cross;
  top -= RnsignMulxSubtract(middle.data(), sum.data(), cross, n);
  std::fill_n(sum.begin(), n, 0);
  sum[0] = add_cross;
  top -= RnsignMulxSubtract(middle.data(), middle.data(), sum.data(), n);

  sum[0] = top + RnsignMulxAdd(t + h, t + h, middle.data(), n);
  RnsignMulxAdd(t + n + h, t + n + h, sum.data(), h);
}

// The subtractive form keeps every operand at half length: a0 b1 + a1 b0 is
// a0 b0 + a1 b1 - (a0 - a1)(b0 - b1). The signs are secret, and only ever become masks.
void MultiplyLimbs(Limb* t, const Limb* a, const Limb* b, size_t n) {
  if (!Splits(n, kKaratsubaMultiplyLimbs)) {
    RnsignMulxMultiply(t, a, b, n);
    return;
  }
  const size_t h = n / 2;
  Limbs apart;
  Limbs cross;
  const Limb signs_differ = HalvesApart(apart.data(), a, h) ^ HalvesApart(&apart[h], b, h);
  MultiplyLimbs(t, a, b, h);
  MultiplyLimbs(t + n, a + h, b + h, h);
  MultiplyLimbs(cross.data(), apart.data(), &apart[h], h);
  AddMiddleTerm(t, cross.data(), signs_differ, n);
}

void SquareLimbs(Limb* t, const Limb* a, size_t n) {
  if (!Splits(n, kKaratsubaSquareLimbs)) {
    RnsignMulxSquare(t, a, n);
    return;
  }
  const size_t h = n / 2;
  Limbs apart;
  Limbs cross;
  HalvesApart(apart.data(), a, h);
  SquareLimbs(t, a, h);
  SquareLimbs(t + n, a + h, h);
  SquareLimbs(cross.data(), apart.data(), h);
  AddMiddleTerm(t, cross.data(), /*add_cross=*/0, n);
}

void Multiply(Limb* r, const Limb* a, const Limb* b, const ModulusView& m) {
  Product t;
  MultiplyLimbs(t.data(), a, b, m.size);
  RnsignMulxReduce(r, t.data(), m.limbs, m.negated_inverse, m.size);
}

void Square(Limb* r, const Limb* a, const ModulusView& m) {
  Product t;
  SquareLimbs(t.data(), a, m.size);
  RnsignMulxReduce(r, t.data(), m.limbs, m.negated_inverse, m.size);
}

}  // namespace

const Multiplier kMulxMultiplier = {
    .limb_multiple = kBlock, .multiply = Multiply, .square = Square};

}  // namespace rnsign::cpu
