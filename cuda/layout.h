// What the host and the kernels agree on. A launch has one row per signature, and these steps:
//
//   fold    (some key sizes)  input -> a shorter operand for each prime
//   power   (one per engine)  operand -> the RNS weights of its power modulo each prime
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

// What a power kernel reads of one prime. Secret.
template <class Power>
struct alignas(16) PrimeImage {
  typename Power::Prime tables;
  uint8_t digits[Power::kSchedule.digits()];
};

// A piece of a launch's work: a row or a group of rows, modulo one of the key's primes.
struct Piece {
  uint32_t group, prime;
};

// What the power kernel raises, big-endian: the inputs, or what `FoldKernel` has made of them.
struct Operands {
  const uint32_t* first;
  uint32_t words;
  uint32_t row_stride, prime_stride;  // In words.
};

// The argument of every kernel. Rows are padded to whole blocks, so no kernel checks bounds.
struct Launch {
  const void* const* keys;  // [row]: a KeyImage
  const void* constants;    // The power kernel's, the same for every key.
  const uint32_t* inputs;   // [row][word], big-endian
  uint32_t* weights;        // [row][prime][channel]; secret
  uint32_t* signatures;     // [row][word], big-endian
  Verdict* verdicts;        // [row]
  Operands operands;
  uint32_t channels;
  uint32_t primes;
  uint32_t over_primes;  // 2^32 / primes, rounded up.
  // Where these parts lie, in bytes from the start of a key's image.
  uint32_t primes_at, fold_tables_at, check_tables_at;
  // Where a check that has constants of its own finds them, in bytes from `constants`.
  uint32_t check_constants_at;

  // Neighbouring pieces take the primes of one group. Needs: index < 2^30.
  RNSIGN_DEVICE Piece Deal(uint32_t index) const {
    const auto group = static_cast<uint32_t>(uint64_t{index} * over_primes >> 32);
    return {group, index - group * primes};
  }

  // The same, worked out anew. Used after a long loop, it leaves that loop all its registers.
  RNSIGN_DEVICE Piece DealAgain(uint32_t index) const { return Deal(Unhoistable(index)); }

  template <class Image>
  RNSIGN_DEVICE const Image& Key(uint32_t row) const {
    return *static_cast<const Image*>(keys[row]);
  }

  template <class Part>
  RNSIGN_DEVICE const Part* InKey(uint32_t row, uint32_t offset) const {
    return reinterpret_cast<const Part*>(static_cast<const char*>(keys[row]) + offset);
  }

  template <class Power>
  RNSIGN_DEVICE const PrimeImage<Power>& Prime(uint32_t row, uint32_t prime) const {
    return InKey<PrimeImage<Power>>(row, primes_at)[prime];
  }

  template <class Constants>
  RNSIGN_DEVICE const Constants& CheckConstants() const {
    return *reinterpret_cast<const Constants*>(static_cast<const char*>(constants) +
                                               check_constants_at);
  }

  template <class Tables>
  RNSIGN_DEVICE const Tables& CheckTables(uint32_t row) const {
    return *InKey<Tables>(row, check_tables_at);
  }

  // Counting from the least significant of `operands.words`. A power kernel's constants are made
  // for `kWords` of them, so Horner's rule over fewer gives the operand with zero words below it.
  RNSIGN_DEVICE uint32_t OperandWord(uint32_t row, uint32_t prime, uint32_t i) const {
    const uint32_t end = row * operands.row_stride + prime * operands.prime_stride + operands.words;
    return SwapBytes(operands.first[end - 1 - i]);
  }

  RNSIGN_DEVICE uint32_t* Weights(uint32_t row, uint32_t prime) const {
    return weights + (size_t{row} * primes + prime) * channels;
  }
};

// Where word `i` of a row's number lies, counting from the least significant.
template <KeySize kSize>
RNSIGN_DEVICE size_t WordIndex(uint32_t row, uint32_t i) {
  return (size_t{row} + 1) * kWords<kSize> - 1 - i;
}

}  // namespace rnsign::cuda
