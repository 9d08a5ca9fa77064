// The sizes that fast engines are built for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace rnsign {

inline constexpr size_t kMinModulusBits = 1023;
// Some generators leave a "2048-bit" modulus one bit short.
inline constexpr size_t kMinStrongModulusBits = 2047;
inline constexpr size_t kMaxModulusBits = 8192;

// A two-prime key has the smallest size whose half holds each prime. Any other key is irregular.
enum class KeySize : uint8_t { k1024, k2048, k3072, k4096, kIrregular };

inline constexpr size_t kKeySizeCount = 5;
inline constexpr std::array kRegularKeySizes = {KeySize::k1024, KeySize::k2048, KeySize::k3072,
                                                KeySize::k4096};

constexpr size_t Index(KeySize size) { return static_cast<size_t>(size); }

// These need a regular size.
constexpr size_t ModulusBits(KeySize size) { return 1024 * (Index(size) + 1); }
constexpr size_t PrimeBits(KeySize size) { return ModulusBits(size) / 2; }

// Calls `visit.operator()<size>()`: the step from a key at run time to code compiled for it.
template <class Visitor>
auto VisitKeySize(KeySize size, const Visitor& visit) {
  if (size == KeySize::k1024) return visit.template operator()<KeySize::k1024>();
  if (size == KeySize::k2048) return visit.template operator()<KeySize::k2048>();
  if (size == KeySize::k3072) return visit.template operator()<KeySize::k3072>();
  if (size == KeySize::k4096) return visit.template operator()<KeySize::k4096>();
  std::abort();
}

}  // namespace rnsign
