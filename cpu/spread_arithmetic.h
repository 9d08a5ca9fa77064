// The `LaneMultiplier` of cpu-ifma-single: one number at a time, its digits spread across the
// lanes. That makes fewer signatures a second than a number in each lane, but one sooner. It is
// written over a lane type of tile_columns.h that has eight lanes and splits its products.
//
// Numbers are padded with zeros to whole vectors.
#pragma once

#include "cpu/lane_multiplier.h"
#include "cpu/table_pass.h"
#include "cpu/tile_columns.h"

namespace rnsign::cpu {

template <class Lanes>
class SpreadArithmetic {
 public:
  static constexpr LaneMultiplier Multiplier(uint32_t window_bits) {
    constexpr size_t kNumbers = 1, kMultiple = 10;  // At a time, and of the digits.
    return {kNumbers, kBits, kMultiple, window_bits, Multiply, Square, Reduce, Store, Select};
  }

 private:
  using Vector = typename Lanes::Vector;
  static constexpr size_t kLanes = 8;
  static constexpr size_t kMaxVectors = 10;
  static constexpr size_t kBits = Lanes::kDigitBits;
  static constexpr uint64_t kMask = (uint64_t{1} << kBits) - 1;
  static_assert(Lanes::kSplitsProducts && sizeof(Vector) == kLanes * sizeof(uint64_t));

  static size_t Padded(size_t digits) { return (digits + kLanes - 1) / kLanes * kLanes; }

  // sum = (sum + ab + qm) / R, a digit of b at a time. A word gathers under 4 * 80 halves of
  // products, and has room for 4,096. All that does not wait for q is kept apart, in `next`.
  template <size_t kVectors = 2>
  static void Scan(Vector* words, const Vector* a, const uint64_t* b, const LaneModuli& moduli) {
    if constexpr (kVectors < kMaxVectors) {
      if (moduli.digits > kLanes * kVectors) return Scan<kVectors + 1>(words, a, b, moduli);
    }
    const auto* m = reinterpret_cast<const Vector*>(moduli.words);
    const Vector zero = {};
    const Vector negated_inverse = zero + moduli.negated_inverses[0];
    Vector digit = zero + b[0];
    Vector sum[kVectors + 1] = {};
    RNSIGN_UNROLLED
    for (size_t v = 0; v < kVectors; ++v) sum[v] = Lanes::AddLow(words[v], a[v], digit);

    for (size_t i = 1; i <= moduli.digits; ++i) {
      const Vector next_digit = i < moduli.digits ? zero + b[i] : zero;
      const Vector q = Lanes::AddLow(
          zero, __builtin_shufflevector(sum[0], zero, 0, 0, 0, 0, 0, 0, 0, 0), negated_inverse);
      Vector next[kVectors];
      RNSIGN_UNROLLED
      for (size_t v = 0; v < kVectors; ++v) {
        next[v] = Lanes::AddLow(Lanes::AddHigh(zero, a[v], digit), a[v], next_digit);
        next[v] = Lanes::AddHigh(next[v], q, m[v]);
        sum[v] = Lanes::AddLow(sum[v], q, m[v]);
      }
      next[0] += sum[0] >> kBits & Vector{~uint64_t{0}};
      RNSIGN_UNROLLED
      for (size_t v = 0; v < kVectors; ++v)
        sum[v] = next[v] + __builtin_shufflevector(sum[v], sum[v + 1], 1, 2, 3, 4, 5, 6, 7, 8);
      digit = next_digit;
    }
    RNSIGN_UNROLLED
    for (size_t v = 0; v < kVectors; ++v) words[v] = sum[v];
  }

  static void Normalize(uint64_t* r, const Vector* sum, size_t digits) {
    uint64_t carry = 0;
    for (size_t i = 0; i < digits; ++i, carry >>= kBits) {
      carry += sum[i / kLanes][i % kLanes];
      r[i] = carry & kMask;
    }
  }

  static void Multiply(uint64_t* r, const uint64_t* a, const uint64_t* b, const LaneModuli& m) {
    Vector sum[kMaxVectors] = {};
    Scan(sum, reinterpret_cast<const Vector*>(a), b, m);
    Normalize(r, sum, m.digits);
  }

  static void Square(uint64_t* r, const uint64_t* a, const LaneModuli& m) { Multiply(r, a, a, m); }

  static void Reduce(uint64_t* r, const uint64_t* t, const LaneModuli& m) {
    const Vector zero[kMaxVectors] = {};
    Vector sum[kMaxVectors] = {};
    __builtin_memcpy(sum, t, m.digits * sizeof(uint64_t));
    Scan(sum, zero, t, m);
    for (size_t i = 0; i < m.digits; ++i) sum[i / kLanes][i % kLanes] += t[m.digits + i];
    Normalize(r, sum, m.digits);
  }

  static void Store(uint64_t* table, uint32_t entry, const uint64_t* a, size_t digits) {
    __builtin_memcpy(table + entry * Padded(digits), a, digits * sizeof(uint64_t));
  }

  static void Select(uint64_t* r, const uint64_t* table, uint32_t entries, const uint64_t* indices,
                     size_t digits) {
    SelectEntry(r, table, entries, Padded(digits), static_cast<uint32_t>(indices[0]));
  }
};

}  // namespace rnsign::cpu
