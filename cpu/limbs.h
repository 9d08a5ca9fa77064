// Numbers as arrays of 64-bit limbs, least significant first. Only lengths affect branches and
// addresses. An output may be the same array as an input, unless a comment says otherwise.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "core/bytes.h"
#include "core/constant_time.h"
#include "core/key_size.h"

namespace rnsign::cpu {

using Limb = uint64_t;
using DoubleLimb = __uint128_t;

inline constexpr size_t kLimbBits = 64;
inline constexpr size_t kMaxLimbs = kMaxModulusBits / kLimbBits;

// Room for any modulus, and for what digits of another radix may hold beyond it.
using Limbs = std::array<Limb, kMaxLimbs + 4>;

inline Limb Low(DoubleLimb value) { return static_cast<Limb>(value); }
inline Limb High(DoubleLimb value) { return static_cast<Limb>(value >> kLimbBits); }

// Carries go through a double limb: compilers turn their overflow builtins into branches.

// r = a + (b & mask). Returns the carry.
inline Limb Add(Limb* r, const Limb* a, const Limb* b, size_t n, Limb mask = ~Limb{0}) {
  Limb carry = 0;
  for (size_t i = 0; i < n; ++i) {
    const DoubleLimb sum = DoubleLimb{a[i]} + (b[i] & mask) + carry;
    r[i] = Low(sum);
    carry = High(sum);
  }
  return carry;
}

// r = a - (b & mask). Returns the borrow.
inline Limb Subtract(Limb* r, const Limb* a, const Limb* b, size_t n, Limb mask = ~Limb{0}) {
  Limb borrow = 0;
  for (size_t i = 0; i < n; ++i) {
    const DoubleLimb difference = DoubleLimb{a[i]} - (b[i] & mask) - borrow;
    r[i] = Low(difference);
    borrow = High(difference) & 1;
  }
  return borrow;
}

// r += a * word. Returns the limb that does not fit.
inline Limb AddProduct(Limb* r, const Limb* a, Limb word, size_t n) {
  Limb carry = 0;
  for (size_t i = 0; i < n; ++i) {
    const DoubleLimb sum = DoubleLimb{a[i]} * word + r[i] + carry;
    r[i] = Low(sum);
    carry = High(sum);
  }
  return carry;
}

inline Limb MaskIfLess(const Limb* a, const Limb* b, size_t n) {
  Limbs difference;
  return MaskFromBit(Subtract(difference.data(), a, b, n));
}

inline Limb MaskIfSame(const Limb* a, const Limb* b, size_t n) {
  Limb difference = 0;
  for (size_t i = 0; i < n; ++i) difference |= a[i] ^ b[i];
  return MaskIfEqual(difference, Limb{0});
}

// Subtracts m, unless the value, whose top bit is `carry`, is below it.
inline void ReduceOnce(Limb* value, Limb carry, const Limb* m, size_t n) {
  Subtract(value, value, m, n, MaskFromBit(carry) | ~MaskIfLess(value, m, n));
}

// sum = sum + term mod m. Needs: sum < m and term < 2m. It spends the term.
inline void AddModulo(Limb* sum, Limb* term, const Limb* m, size_t n) {
  ReduceOnce(term, 0, m, n);
  ReduceOnce(sum, Add(sum, sum, term, n), m, n);
}

// Gives: zeros above the number.
inline Limbs LoadBigEndian(ByteView bytes) {
  Limbs limbs{};
  static_assert(std::endian::native == std::endian::little);
  std::ranges::reverse_copy(bytes, reinterpret_cast<uint8_t*>(limbs.data()));
  return limbs;
}

inline void StoreBigEndian(const Limbs& limbs, MutableByteView bytes) {
  const ByteView little_endian(reinterpret_cast<const uint8_t*>(limbs.data()), bytes.size());
  std::ranges::reverse_copy(little_endian, bytes.begin());
}

}  // namespace rnsign::cpu
