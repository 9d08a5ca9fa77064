// The ways to do a Montgomery multiplication on limbs.
#pragma once

#include <array>

#include "cpu/limbs.h"

namespace rnsign::cpu {

// An odd modulus m, below R = 2^(64 size).
struct ModulusView {
  const Limb* limbs;
  size_t size;
  Limb negated_inverse;  // -1 / m mod 2^64
};

// The parts of a separated multiplication. t has 2n limbs, and overlaps nothing else.
struct Steps {
  void (*product)(Limb* t, const Limb* a, const Limb* b, size_t n);
  void (*square)(Limb* t, const Limb* a, size_t n);
  void (*reduce)(Limb* r, Limb* t, const ModulusView& m);  // Overwrites t.
};

// Both functions give r = ab / R mod m, where r may be a or b.
// Needs:  any a, b < R; `size` is a multiple of `limb_multiple`.
// Gives:  r < R, and r < 2m if a or b is below m. The sum (ab + qm) / R is below R + m, so it is
//         enough to subtract m, under a mask, when it overflows.
// Secret: a, b, r and m. Only `size` affects branches or addresses.
struct Multiplier {
  size_t limb_multiple;
  void (*multiply)(Limb* r, const Limb* a, const Limb* b, const ModulusView& m);
  void (*square)(Limb* r, const Limb* a, const ModulusView& m);
  Steps steps{};  // Null if product and reduction are interleaved.
};

template <auto kProduct, auto kSquare, auto kReduce>
constexpr Multiplier Separated(size_t limb_multiple) {
  using Product = std::array<Limb, 2 * kMaxLimbs>;
  const auto multiply = [](Limb* r, const Limb* a, const Limb* b, const ModulusView& m) {
    Product t;
    kProduct(t.data(), a, b, m.size);
    kReduce(r, t.data(), m);
  };
  const auto square = [](Limb* r, const Limb* a, const ModulusView& m) {
    Product t;
    kSquare(t.data(), a, m.size);
    kReduce(r, t.data(), m);
  };
  return {limb_multiple, multiply, square, {kProduct, kSquare, kReduce}};
}

// In each group the first drives an engine. The others are what it is measured against.

extern const Multiplier kCombaMultiplier;  // With delayed carries.
extern const Multiplier kPlainCombaMultiplier;

// These use SSE2 or NEON. A twin takes the same steps with one lane at a time.
extern const Multiplier kInterleavedMultiplier;
extern const Multiplier kInterleavedTwinMultiplier;

extern const Multiplier kCascadeMultiplier;  // Under one or two levels of Karatsuba.
extern const Multiplier kCascadeSchoolbookMultiplier;
extern const Multiplier kCascadeKaratsubaMultiplier;  // As many levels as in the paper.
extern const Multiplier kCascadeTwinMultiplier;

#ifdef __x86_64__
extern const Multiplier kMulxMultiplier;  // Under Karatsuba where that pays.
extern const Multiplier kMulxSchoolbookMultiplier;
extern const Multiplier kMulxKaratsubaMultiplier;  // Down to single blocks.
#endif

}  // namespace rnsign::cpu
