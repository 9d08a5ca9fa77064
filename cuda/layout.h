// What the host and the kernels agree on. A launch has one row per signature, and three steps:
//
//   power   (one per engine)  input -> the RNS weights of its power modulo each prime
//   finish                    weights -> signature
//   check                     signature, input -> verdict
#pragma once

#include <cstdint>

#include "core/key_size.h"
#include "core/verdict.h"
#include "cuda/ptx.h"

namespace rnsign::cuda {

// Just under 2^30, so that word-sized Montgomery steps need no final subtraction.
inline constexpr uint32_t kChannelBits = 30;

template <KeySize kSize>
inline constexpr uint32_t kWords = ModulusBits(kSize) / 32;

// The compute capabilities that a kernel runs on, such as 90 for sm_90.
struct Architectures {
  int first = 75;
  int last = 9999;
};

// Of the largest public exponent.
inline constexpr int kExponentBits = 34;

// Made from the public key alone.
template <KeySize kSize>
struct alignas(16) PublicTables {
  uint32_t modulus[kWords<kSize>];
  uint32_t r_squared[kWords<kSize>];  // R = 2^ModulusBits
  uint64_t exponent;
  uint32_t negated_inverse;  // -1 / n mod 2^32
};

// A key, as it lies in device memory. All but its first member is secret.
template <class Power>
struct KeyImage {
  PublicTables<Power::kSize> public_tables;
  // What each weight, and then alpha, is worth in the signature. See `FinishKernel`.
  uint32_t terms[2][Power::kChannels + 1][kWords<Power::kSize>];
  struct alignas(16) {
    typename Power::Prime tables;
    uint8_t digits[Power::kSchedule.digits()];
  } primes[2];
};

// The argument of every kernel. Rows are padded to whole blocks, so no kernel checks bounds.
struct Launch {
  const void* const* keys;  // [row]: a KeyImage
  const void* constants;    // The power kernel's, the same for every key.
  const uint32_t* inputs;   // [row][word], big-endian
  uint32_t* weights;        // [row][prime][channel]; secret
  uint32_t* signatures;     // [row][word], big-endian
  Verdict* verdicts;        // [row]
  uint32_t channels;
  // Where a check that has constants and tables of its own finds them, in bytes from the start of
  // `constants` and of a key's image.
  uint32_t check_constants_at, check_tables_at;

  template <class Image>
  RNSIGN_DEVICE const Image& Key(uint32_t row) const {
    return *static_cast<const Image*>(keys[row]);
  }

  template <class Constants>
  RNSIGN_DEVICE const Constants& CheckConstants() const {
    return *reinterpret_cast<const Constants*>(static_cast<const char*>(constants) +
                                               check_constants_at);
  }

  template <class Tables>
  RNSIGN_DEVICE const Tables& CheckTables(uint32_t row) const {
    return *reinterpret_cast<const Tables*>(static_cast<const char*>(keys[row]) + check_tables_at);
  }

  RNSIGN_DEVICE uint32_t* Weights(uint32_t row, uint32_t prime) const {
    return weights + (size_t{row} * 2 + prime) * channels;
  }
};

// Where word `i` of a row's number lies, counting from the least significant.
template <KeySize kSize>
RNSIGN_DEVICE size_t WordIndex(uint32_t row, uint32_t i) {
  return (size_t{row} + 1) * kWords<kSize> - 1 - i;
}

}  // namespace rnsign::cuda
