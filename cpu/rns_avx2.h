// RNS channel arithmetic in AVX2, eight channels to a vector. Moduli have 28 bits, so that a whole
// column of products fits 64 bits and is reduced once. Any residue may be secret.
#pragma once

#include <immintrin.h>

#include "core/rns/tables.h"
#include "cpu/limbs.h"

#define RNSIGN_AVX2 [[gnu::target("avx2")]]
#define RNSIGN_AVX2_INLINE [[gnu::target("avx2"), gnu::always_inline]] inline

namespace rnsign::cpu::avx2 {

inline constexpr size_t kChannelBits = 28;
inline constexpr size_t kLanes = 8;

// Eight 32-bit words.
struct Words {
  __m256i lanes;
};

// Eight 64-bit sums: those of the even channels, and those of the odd.
struct Sums {
  __m256i even, odd;
};

RNSIGN_AVX2_INLINE Words Load(const void* source) {
  return {_mm256_loadu_si256(static_cast<const __m256i*>(source))};
}

RNSIGN_AVX2_INLINE void Store(void* target, Words words) {
  _mm256_storeu_si256(static_cast<__m256i*>(target), words.lanes);
}

// Loads eight words into the low halves, which are all that the multiplier reads. Written out,
// because VMOVSHDUP from memory needs no shuffle unit and the compiler would use a register.
RNSIGN_AVX2_INLINE Sums Spread(const void* source) {
  Sums words = {Load(source).lanes, {}};
  asm("vmovshdup %1, %0" : "=x"(words.odd) : "m"(*static_cast<const __m256i_u*>(source)));
  return words;
}

RNSIGN_AVX2_INLINE Sums operator+(Sums a, Sums b) {
  return {_mm256_add_epi64(a.even, b.even), _mm256_add_epi64(a.odd, b.odd)};
}

// Multiplies the low halves.
RNSIGN_AVX2_INLINE Sums operator*(Sums a, Sums b) {
  return {_mm256_mul_epu32(a.even, b.even), _mm256_mul_epu32(a.odd, b.odd)};
}

RNSIGN_AVX2_INLINE Sums HighHalves(Sums t) {
  return {_mm256_srli_epi64(t.even, 32), _mm256_srli_epi64(t.odd, 32)};
}

RNSIGN_AVX2_INLINE Sums LowHalves(Sums t) {
  const __m256i zero = _mm256_setzero_si256();
  return {_mm256_blend_epi32(t.even, zero, 0xaa), _mm256_blend_epi32(t.odd, zero, 0xaa)};
}

// Needs: each sum fits 32 bits.
RNSIGN_AVX2_INLINE Words Pack(Sums t) {
  return {_mm256_or_si256(t.even, _mm256_slli_epi64(t.odd, 32))};
}

RNSIGN_AVX2_INLINE Sums Broadcast(uint32_t word) {
  const __m256i lanes = _mm256_set1_epi32(static_cast<int>(word));
  return {lanes, lanes};
}

// Returns t / W mod m in channels [at, at + 8), below t / W + m. For a product of two residues
// below 2m, that is under 1.25m.
template <size_t kWidth>
RNSIGN_AVX2_INLINE Sums Redc(Sums t, const ChannelModuli<kWidth>& base, size_t at) {
  return HighHalves(t + t * Spread(&base.negated_inverse[at]) * Spread(&base.modulus[at]));
}

// The same for any 64-bit t. Its high half is folded down first, so the result is below m + 2^18.
template <size_t kWidth>
RNSIGN_AVX2_INLINE Sums RedcColumn(Sums t, const ChannelModuli<kWidth>& base, size_t at) {
  return Redc(HighHalves(t) * Spread(&base.radix[at]) + LowHalves(t), base, at);
}

// Base extension: out = Redc(weights . matrix), in channels from kFirst on.
// Needs: weights below 1.25 * 2^28, as `Redc` leaves them. 204 such products fit 64 bits.
template <size_t kFirst = 0, size_t kRows, size_t kWidth>
RNSIGN_AVX2_INLINE void Extend(const uint32_t* weights, const uint32_t (&matrix)[kRows][kWidth],
                               const ChannelModuli<kWidth>& base, Sums* out) {
  static_assert(kRows <= 204);
  // Five pairs of accumulators leave room in the sixteen registers for the operands.
  constexpr size_t kLeft = (kWidth - kFirst) / kLanes;
  constexpr size_t kVectors = CeilDiv(kLeft, CeilDiv(kLeft, 5));
  Sums sums[kVectors] = {};
#pragma GCC unroll 2
  for (size_t row = 0; row < kRows; ++row) {
    const Sums weight = Broadcast(weights[row]);
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      sums[v] = sums[v] + weight * Spread(&matrix[row][kFirst + v * kLanes]);
      // Keeps the compiler from regrouping the sums, which spills them.
      asm("" : "+x"(sums[v].even), "+x"(sums[v].odd));
    }
  }
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) {
    out[kFirst / kLanes + v] = RedcColumn(sums[v], base, kFirst + v * kLanes);
  }
  if constexpr (kVectors < kLeft) Extend<kFirst + kVectors * kLanes>(weights, matrix, base, out);
}

// Kawamura's estimate of floor(sum of weight / m), for a number in the lower half of the range.
// Dropping five bits of each weight lets 32-bit lanes hold the sum. That and taking each modulus
// for 2^28 lose less than 2^-6 in all, which the added half covers.
template <size_t kWidth>
RNSIGN_AVX2_INLINE uint32_t EstimateAlpha(const uint32_t* weights) {
  constexpr int kDropped = 5;
  static_assert(kWidth <= 256);
  __m256i sums = _mm256_setzero_si256();
  for (size_t at = 0; at < kWidth; at += kLanes) {
    sums = _mm256_add_epi32(sums, _mm256_srli_epi32(Load(weights + at).lanes, kDropped));
  }
  __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
  sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4e));
  sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xb1));
  constexpr int kPoint = kChannelBits - kDropped;
  return (static_cast<uint32_t>(_mm_cvtsi128_si32(sum)) + (1U << (kPoint - 1))) >> kPoint;
}

// out = input / W^words in each channel, by Horner's rule from the lowest word up.
template <size_t kWidth>
RNSIGN_AVX2_INLINE void InputResidues(const Limbs& input, size_t words,
                                      const ChannelModuli<kWidth>& base, uint32_t* out) {
  Sums residues[kWidth / kLanes] = {};
  for (size_t i = 0; i < words; ++i) {
    const Sums word = LowHalves(Broadcast(static_cast<uint32_t>(input[i / 2] >> (i % 2 * 32))));
    for (size_t at = 0; at < kWidth; at += kLanes) {
      residues[at / kLanes] = Redc(residues[at / kLanes] + word, base, at);
    }
  }
  for (size_t at = 0; at < kWidth; at += kLanes) Store(out + at, Pack(residues[at / kLanes]));
}

}  // namespace rnsign::cpu::avx2
