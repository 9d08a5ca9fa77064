// The `LaneMultiplier`s of cpu-ifma-single: one number at a time, or two with their digits
// interleaved, spread across the lanes. That makes fewer signatures a second than a number in each
// lane, but one sooner. The two primes of RSA-2048 fill five vectors exactly.
//
// It is written over a lane type of tile_columns.h that has eight lanes, splits its products, and
// also has:
//
//   RepeatPair(words)          the two words, four times over
//   Straddle<k>(low, high)     the vector that starts at word k of `low`, and goes on into `high`
//   Overflows(x)               a bit for each word of x: its lowest bit above the digit
#pragma once

#include <iterator>

#include "cpu/lane_multiplier.h"
#include "cpu/lane_table.h"

namespace rnsign::cpu {

template <class Lanes, size_t kNumbers>
class SpreadArithmetic {
 public:
  static constexpr LaneMultiplier Multiplier() {
    return {
        .lanes = kNumbers,
        .digit_bits = kBits,
        .digit_multiple = 1,
        .work_numbers = 0,
        .padded_words = [](size_t digits) { return kWords * VectorsFor(digits); },
        .window_bits = [](size_t digits) { return digits <= 10 ? 4U : 5U; },
        .multiply = Multiply,
        .square = [](uint64_t* r, const uint64_t* a, const LaneModuli& m) { Multiply(r, a, a, m); },
        .digits_per_word = Table::kDigitsPerWord,
        .store = Table::Store,
        .select = Table::Select};
  }

 private:
  using Vector = typename Lanes::Vector;
  using Table = LaneTable<Lanes, kNumbers>;
  static constexpr size_t kWords = 8;
  static constexpr size_t kBits = Lanes::kDigitBits;
  static constexpr uint64_t kMask = (uint64_t{1} << kBits) - 1;
  static_assert(Lanes::kSplitsProducts && sizeof(Vector) == kWords * sizeof(uint64_t));
  static_assert(kNumbers == 1 || kNumbers == 2);

  // A sum lives in registers, so there is code for each of these lengths.
  static constexpr size_t kLengths[] = {3, 4, 5, 8, 10, 15, 20};

  static size_t VectorsFor(size_t digits) {
    const size_t* length = kLengths;
    while (*length * kWords < digits * kNumbers) ++length;
    return *length;
  }

  // Gives every word of a number that number's digit.
  [[gnu::always_inline]] static Vector RepeatLowest(Vector x) {
    constexpr int kLast = kNumbers - 1;
    return __builtin_shufflevector(x, x, 0, kLast, 0, kLast, 0, kLast, 0, kLast);
  }
  [[gnu::always_inline]] static Vector Repeat(const uint64_t* digits) {
    return kNumbers == 1 ? Vector{} + *digits : Lanes::RepeatPair(digits);
  }

  // Drops the lowest digit of the sum, and adds `addend(v)` to each vector of what is left.
  template <size_t kVectors, class Addend>
  [[gnu::always_inline]] static void ShiftAndAdd(Vector (&sum)[kVectors], const Addend& addend) {
    const Vector lowest = {~uint64_t{0}, kNumbers == 2 ? ~uint64_t{0} : 0};
    const Vector carry = sum[0] >> kBits & lowest;
    RNSIGN_UNROLLED
    for (size_t v = 0; v < kVectors; ++v) {
      const Vector rest = v == 0 ? addend(v) + carry : addend(v);
      sum[v] = rest +
               Lanes::template Straddle<kNumbers>(sum[v], v + 1 < kVectors ? sum[v + 1] : Vector{});
    }
  }

  // r = ab / R, a digit of b at a time. The high half of each product belongs a column up, so it is
  // added after the next shift. A word gathers under 4 * 160 halves, and has room for 4,096.
  template <size_t kVectors>
  [[gnu::flatten]] static void Scan(Vector* r, const Vector* a, const uint64_t* b,
                                    const LaneModuli& moduli) {
    const auto* fold = reinterpret_cast<const Vector*>(moduli.folds);
    const auto* m = reinterpret_cast<const Vector*>(moduli.words);
    Vector digit = Repeat(b);
    Vector dropped = {};
    const auto high_halves = [&](size_t v) {
      return Lanes::AddHigh(Lanes::AddHigh(Vector{}, digit, a[v]), dropped, fold[v]);
    };
    Vector sum[kVectors];
    RNSIGN_UNROLLED
    for (size_t v = 0; v < kVectors; ++v) sum[v] = Lanes::AddLow(Vector{}, digit, a[v]);

    RNSIGN_ROLLED
    for (size_t i = 1; i < moduli.digits; ++i) {
      const Vector next_digit = Repeat(b + i * kNumbers);
      const Vector lowest = RepeatLowest(sum[0]);
      ShiftAndAdd(sum, [&](size_t v) { return Lanes::AddLow(high_halves(v), next_digit, a[v]); });
      RNSIGN_UNROLLED
      for (size_t v = 0; v < kVectors; ++v) sum[v] = Lanes::AddLow(sum[v], lowest, fold[v]);
      digit = next_digit;
      dropped = lowest;
    }

    const Vector q = Lanes::AddLow(Vector{}, RepeatLowest(sum[0]), Repeat(moduli.negated_inverses));
    RNSIGN_UNROLLED
    for (size_t v = 0; v < kVectors; ++v) sum[v] = Lanes::AddLow(sum[v], q, m[v]);
    ShiftAndAdd(sum, [&](size_t v) { return Lanes::AddHigh(high_halves(v), q, m[v]); });
    Normalize(r, sum);
  }

  // One round of carries leaves each word to overflow by at most one. Those last carries ripple
  // through an addition of bit sets, in which the other number's words just pass a carry on.
  template <size_t kVectors>
  [[gnu::always_inline]] static void Normalize(Vector* r, const Vector (&sum)[kVectors]) {
    constexpr uint32_t kAll = 0xff, kFirstNumber = kNumbers == 1 ? kAll : 0x55;
    uint32_t incoming[kNumbers] = {};
    RNSIGN_UNROLLED
    for (size_t v = 0; v < kVectors; ++v) {
      const Vector below = v > 0 ? sum[v - 1] >> kBits : Vector{};
      const Vector x =
          (sum[v] & kMask) + Lanes::template Straddle<kWords - kNumbers>(below, sum[v] >> kBits);
      const uint32_t generates = Lanes::Overflows(x);
      const uint32_t passes = Lanes::Overflows(x + 1);
      uint64_t carries = 0;
      RNSIGN_UNROLLED
      for (size_t number = 0; number < kNumbers; ++number) {
        const uint32_t own = kFirstNumber << number;
        const uint32_t total = (passes | (kAll ^ own)) + (generates & own) + incoming[number];
        carries |= (total ^ passes ^ generates) & own;
        incoming[number] = total >> kWords;
      }
      r[v] = (x + ((Vector{} + carries) >> Vector{0, 1, 2, 3, 4, 5, 6, 7} & 1)) & kMask;
    }
  }

  template <size_t kIndex = 0>
  static void Multiply(uint64_t* r, const uint64_t* a, const uint64_t* b, const LaneModuli& m) {
    if constexpr (kIndex + 1 < std::size(kLengths)) {
      if (m.digits * kNumbers > kLengths[kIndex] * kWords) return Multiply<kIndex + 1>(r, a, b, m);
    }
    Scan<kLengths[kIndex]>(reinterpret_cast<Vector*>(r), reinterpret_cast<const Vector*>(a), b, m);
  }
};

template <class Lanes>
constexpr LaneMethod SpreadMethod() {
  return {.narrow = SpreadArithmetic<Lanes, 1>::Multiplier(),
          .wide = SpreadArithmetic<Lanes, 2>::Multiplier()};
}

}  // namespace rnsign::cpu
