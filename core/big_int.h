// GMP integers, for loading keys and building tables. GMP is not constant-time in the modulus, so
// nothing here may touch a secret once signing has begun.
#pragma once

#include <gmpxx.h>

#include <algorithm>
#include <concepts>
#include <ranges>

#include "core/bytes.h"
#include "core/status.h"

namespace rnsign {

using BigInt = mpz_class;

inline size_t BitLength(const BigInt& value) {
  return value == 0 ? 0 : mpz_sizeinbase(value.get_mpz_t(), 2);
}

inline BigInt PowerOfTwo(size_t exponent) { return BigInt(1) << exponent; }

// Gives: a value in [0, modulus), for a negative `value` too.
BigInt Mod(const BigInt& value, const BigInt& modulus);
uint32_t ModWord(const BigInt& value, uint32_t modulus);

// Needs: the inverse exists.
BigInt Inverse(const BigInt& value, const BigInt& modulus);

// Needs: an odd modulus and a positive exponent. Its time does not depend on the exponent's bits.
BigInt PowMod(const BigInt& base, const BigInt& exponent, const BigInt& modulus);

BigInt FromBigEndian(ByteView bytes);
// Needs: `value` fits. Leading zeros are kept.
void ToBigEndian(const BigInt& value, MutableByteView bytes);

// Words come least significant first.
template <std::ranges::contiguous_range Words>
BigInt FromWords(const Words& words) {
  BigInt value;
  mpz_import(value.get_mpz_t(), std::size(words), -1, sizeof(words[0]), 0, 0, std::data(words));
  return value;
}

// Needs: `value` fits.
template <std::ranges::contiguous_range Words>
void ToWords(const BigInt& value, Words&& words) {
  RNSIGN_CHECK(value >= 0 && BitLength(value) <= 8 * sizeof(words[0]) * std::size(words));
  std::ranges::fill(words, 0);
  mpz_export(std::data(words), nullptr, -1, sizeof(words[0]), 0, 0, value.get_mpz_t());
}

// Returns -1 / odd modulo 2^(bits of Word): the constant of Montgomery's reduction.
template <std::unsigned_integral Word>
constexpr Word NegatedInverse(Word odd) {
  Word inverse = odd;  // Right to three bits, and each Newton step doubles that.
  for (int step = 0; step < 5; ++step) inverse *= 2 - odd * inverse;
  return Word{0} - inverse;
}

}  // namespace rnsign
