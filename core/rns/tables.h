// The constants of the two RNS reductions, in the form in which CPU and GPU code both read them.
// docs/arithmetic.md derives the formulas. Below, Redc(t) = t / W mod m in each channel, and P is
// 2^(bits of the largest prime that the tables are for).
#pragma once

#include <cstddef>
#include <cstdint>

namespace rnsign {

// `kWidth` is the number of channels, padded as the processor likes. Padding is all zeros.
template <size_t kWidth>
struct alignas(16) ChannelModuli {
  uint32_t modulus[kWidth];
  uint32_t negated_inverse[kWidth];  // -1 / m mod W
  uint32_t radix[kWidth];            // W mod m, below 2^17
  // Running Redc over an input's words divides it by W^words. Multiplying by this number, in
  // place of 1, makes up for that.
  uint32_t input_factor[kWidth];
};

// RNS Montgomery multiplication with Kawamura's estimate (Ochoa-Jiménez et al., Algorithm 4).
// A number x is held as x mod a_i in base A, and as its CRT weights x / B_j mod b_j in base B.
//
//   xi    = Redc(Redc(x_A y_A) to_quotient)                   weights of q = -xy / p mod A
//   q_B   = Redc(xi . a_to_b)                                 q, plus less than 2nA
//   z_B   = Redc(Redc(x_B y_B) product_factor + q_B quotient_factor)     z = (xy + qp) / A
//   alpha = floor(sum of z_B / 2^bits + 1/2)
//   z_A   = Redc((z_B, alpha) . b_to_a)
//
// With n channels and A, B >= 8nP, operands below 4nP give z < 2nP + 2nP. That is at most B/2, so
// alpha is exact.
template <size_t kChannels, size_t kWidth = kChannels>
struct KawamuraConstants {
  ChannelModuli<kWidth> a, b;
  uint32_t product_factor[kWidth];
  uint32_t a_to_b[kChannels][kWidth];
  uint32_t b_to_a[kChannels + 1][kWidth];
};

// Secret.
template <size_t kWidth>
struct KawamuraPrime {
  uint32_t to_quotient[kWidth];
  uint32_t quotient_factor[kWidth];
  // A^3 mod p, in A and in B. It takes a reduced input, x / A, to Montgomery's form, xA.
  uint32_t to_montgomery[2][kWidth];
};

// Reduction by the explicit CRT, in one base that holds a whole product (Algorithm 3).
//
//   gamma = Redc(Redc(xy) to_weights)                         weights of xy
//   alpha = floor(sum of gamma / 2^bits + 1/2)
//   z     = Redc((gamma, alpha) . reduced_terms)              each CRT term taken modulo p
//
// With n channels z < 2n 2^bits P, and M is at least twice the square of that, so alpha is exact.
template <size_t kWidth>
struct JeljeliConstants {
  ChannelModuli<kWidth> moduli;
  uint32_t to_weights[kWidth];
};

// Secret.
template <size_t kChannels, size_t kWidth = kChannels>
struct JeljeliPrime {
  uint32_t reduced_terms[kChannels + 1][kWidth];
};

// The fewest channels for which the bounds above hold, counting a spare bit for the moduli's gaps.
constexpr size_t KawamuraChannels(size_t prime_bits, size_t channel_bits) {
  return (prime_bits + 11 + channel_bits - 1) / channel_bits;  // 8n <= 2^10
}
constexpr size_t JeljeliChannels(size_t prime_bits, size_t channel_bits) {
  return (2 * (prime_bits + channel_bits + 9) + 2 + channel_bits - 1) / channel_bits;  // 2n <= 2^9
}

}  // namespace rnsign
