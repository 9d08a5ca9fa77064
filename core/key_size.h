// The sizes that fast engines are built for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "core/bytes.h"

namespace rnsign {

inline constexpr size_t kMinModulusBits = 1023;
// Some generators leave a "2048-bit" modulus one bit short.
inline constexpr size_t kMinStrongModulusBits = 2047;
inline constexpr size_t kMaxModulusBits = 8192;
inline constexpr size_t kMaxPrimes = 5;

// The most that OpenSSL allows. With more, a prime would be easier to find by the elliptic curve
// method than the modulus is to factor.
constexpr size_t MostPrimesFor(size_t modulus_bits) {
  if (modulus_bits < 1024) return 2;
  if (modulus_bits < 4096) return 3;
  return modulus_bits < 8192 ? 4 : kMaxPrimes;
}

// A size is a length of modulus and a number of primes: k3072x3 has three, and k3072 two. A key has
// the first size that has its number of primes, and room for each of them and for its modulus. Any
// other key is irregular.
// clang-format off
enum class KeySize : uint8_t {
  k1024, k2048,   k3072,   k4096,   k6144,   k8192,
         k2048x3, k3072x3, k4096x3, k6144x3, k8192x3,
                           k4096x4, k6144x4, k8192x4,
                                             k8192x5,
  kIrregular
};
// clang-format on

constexpr size_t Index(KeySize size) { return static_cast<size_t>(size); }

inline constexpr size_t kKeySizeCount = Index(KeySize::kIrregular) + 1;

inline constexpr auto kRegularKeySizes = [] {
  std::array<KeySize, kKeySizeCount - 1> sizes{};
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = static_cast<KeySize>(i);
  return sizes;
}();

// Those that every engine takes.
inline constexpr std::array kCommonKeySizes = {KeySize::k1024, KeySize::k2048, KeySize::k3072,
                                               KeySize::k4096};

constexpr bool IsCommon(KeySize size) { return size <= kCommonKeySizes.back(); }

// These three need a regular size.
constexpr size_t ModulusBits(KeySize size) {
  constexpr std::array<size_t, kRegularKeySizes.size()> kKibibits = {1, 2, 3, 4, 6, 8, 2, 3,
                                                                     4, 6, 8, 4, 6, 8, 8};
  return 1024 * kKibibits[Index(size)];
}
constexpr size_t PrimeCount(KeySize size) {
  if (size < KeySize::k2048x3) return 2;
  if (size < KeySize::k4096x4) return 3;
  return size < KeySize::k8192x5 ? 4 : 5;
}
// Where the primes cannot be equally long, this leaves a few bits to spare.
constexpr size_t PrimeBits(KeySize size) {
  return RoundUp(CeilDiv(ModulusBits(size), PrimeCount(size)), 16);
}

// As in "RSA-3072" and "RSA-3072 with 3 primes".
inline std::string NameOf(KeySize size) {
  if (size == KeySize::kIrregular) return "irregular keys";
  const std::string name = "RSA-" + std::to_string(ModulusBits(size));
  return PrimeCount(size) == 2 ? name
                               : name + " with " + std::to_string(PrimeCount(size)) + " primes";
}

// Calls `visit.operator()<size>()`: the step from a key at run time to code compiled for it.
// Needs: a common size.
template <class Visitor>
auto VisitKeySize(KeySize size, const Visitor& visit) {
  if (size == KeySize::k1024) return visit.template operator()<KeySize::k1024>();
  if (size == KeySize::k2048) return visit.template operator()<KeySize::k2048>();
  if (size == KeySize::k3072) return visit.template operator()<KeySize::k3072>();
  if (size == KeySize::k4096) return visit.template operator()<KeySize::k4096>();
  std::abort();
}

}  // namespace rnsign
