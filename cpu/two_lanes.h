// Two 64-bit sums of 32-bit products, on SSE2, on NEON, and in plain C++. Any value may be secret.
//
//   Words      two 32-bit factors         Pack(a, b), Both(a)
//   Sums       two 64-bit sums            Widen(a, b), First(s), Second(s): their low words
//   MulAdd(s, x, y), Add(s, t), Low(s), High(s)       lane by lane
//   Slide(s, word)                                    (the second of s, word)
#pragma once

#include <bit>
#include <cstdint>

#include "core/constant_time.h"

#ifdef __SSE2__
#include <emmintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace rnsign::cpu {

// Half a limb. An array of limbs may be read as twice as many of these.
using Word [[gnu::may_alias]] = uint32_t;
static_assert(std::endian::native == std::endian::little);

struct TwoLanesTwin {
  struct Sums {
    uint64_t first, second;
  };
  using Words = Sums;

  static Words Pack(uint32_t a, uint32_t b) { return {a, b}; }
  static Words Both(uint32_t a) { return {a, a}; }
  static Sums Widen(uint32_t a, uint32_t b) { return {a, b}; }
  static uint32_t First(Sums s) { return static_cast<uint32_t>(s.first); }
  static uint32_t Second(Sums s) { return static_cast<uint32_t>(s.second); }
  // The barrier keeps the compiler from making vectors of the twin.
  static Sums MulAdd(Sums s, Words x, Words y) {
    return {ValueBarrier(s.first + x.first * y.first), s.second + x.second * y.second};
  }
  static Sums Add(Sums s, Sums t) { return {s.first + t.first, s.second + t.second}; }
  static Sums Low(Sums s) { return {First(s), Second(s)}; }
  static Sums High(Sums s) { return {s.first >> 32, s.second >> 32}; }
  static Sums Slide(Sums s, uint32_t word) { return {s.second, word}; }
};

#ifdef __SSE2__

inline constexpr bool kHasTwoLanes = true;

struct TwoLanes {
  using Sums = __m128i;
  using Words = __m128i;  // In the low half of each lane.

  static Words Pack(uint32_t a, uint32_t b) { return _mm_set_epi64x(b, a); }
  static Words Both(uint32_t a) { return _mm_set1_epi32(static_cast<int>(a)); }
  static Sums Widen(uint32_t a, uint32_t b) { return Pack(a, b); }
  static uint32_t First(Sums s) { return _mm_cvtsi128_si32(s); }
  static uint32_t Second(Sums s) { return First(_mm_unpackhi_epi64(s, s)); }
  static Sums MulAdd(Sums s, Words x, Words y) {
    s = Add(s, _mm_mul_epu32(x, y));
    asm("" : "+x"(s));  // Or the compiler regroups the sums, and lengthens the chain of carries.
    return s;
  }
  static Sums Add(Sums s, Sums t) { return _mm_add_epi64(s, t); }
  static Sums Low(Sums s) { return _mm_and_si128(s, Pack(~0U, ~0U)); }
  static Sums High(Sums s) { return _mm_srli_epi64(s, 32); }
  static Sums Slide(Sums s, uint32_t word) {
    return _mm_unpacklo_epi64(_mm_unpackhi_epi64(s, s), _mm_cvtsi32_si128(static_cast<int>(word)));
  }
};

#elif defined(__ARM_NEON)

inline constexpr bool kHasTwoLanes = true;

struct TwoLanes {
  using Sums = uint64x2_t;
  using Words = uint32x2_t;

  static Words Pack(uint32_t a, uint32_t b) { return vset_lane_u32(b, Both(a), 1); }
  static Words Both(uint32_t a) { return vdup_n_u32(a); }
  static Sums Widen(uint32_t a, uint32_t b) { return vmovl_u32(Pack(a, b)); }
  static uint32_t First(Sums s) { return static_cast<uint32_t>(vgetq_lane_u64(s, 0)); }
  static uint32_t Second(Sums s) { return static_cast<uint32_t>(vgetq_lane_u64(s, 1)); }
  static Sums MulAdd(Sums s, Words x, Words y) { return vmlal_u32(s, x, y); }
  static Sums Add(Sums s, Sums t) { return vaddq_u64(s, t); }
  static Sums Low(Sums s) { return vandq_u64(s, vdupq_n_u64(~0U)); }
  static Sums High(Sums s) { return vshrq_n_u64(s, 32); }
  static Sums Slide(Sums s, uint32_t word) { return vextq_u64(s, vdupq_n_u64(word), 1); }
};

#else

inline constexpr bool kHasTwoLanes = false;
using TwoLanes = TwoLanesTwin;

#endif

}  // namespace rnsign::cpu
