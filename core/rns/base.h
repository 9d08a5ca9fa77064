// Residue number systems: a number is held as its residues modulo many small primes, the channels.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <vector>

#include "core/big_int.h"

namespace rnsign {

// Channel arithmetic is Montgomery's with W = 2^32, and leaves residues below twice the modulus.
// Constants carry powers of W to cancel its divisions.
inline const BigInt& ChannelRadix() {
  static const BigInt radix = PowerOfTwo(32);
  return radix;
}

// Moduli that are taken from just below a power of two lie within this distance of it.
inline constexpr uint32_t kMaxModulusGap = 1 << 13;

bool IsPrime(uint32_t number);

class RnsBase {
 public:
  // Needs: distinct primes.
  explicit RnsBase(std::vector<uint32_t> moduli);
  // The primes below 2^bits, from the largest down: `count` of them after skipping `skip`.
  RnsBase(size_t bits, size_t count, size_t skip = 0);

  size_t size() const { return moduli_.size(); }
  const std::vector<uint32_t>& moduli() const { return moduli_; }
  // M, the product of the moduli.
  const BigInt& product() const { return product_; }

  // The terms of the explicit CRT: M_i = M / m_i for each channel, and then -M. With the weights
  // xi_i = x / M_i mod m_i, and then alpha = floor(sum of xi_i / m_i), they add up to x.
  const std::vector<BigInt>& terms() const { return terms_; }
  // 1 / M_i mod m_i.
  const BigInt& InverseTerm(size_t channel) const { return inverse_terms_[channel]; }

  // out[i] = value(i) mod m_i. The rest of `out` is left alone.
  void Tabulate(std::span<uint32_t> out, absl::FunctionRef<BigInt(size_t)> value) const;
  // out[i] = value mod m_i.
  void Residues(std::span<uint32_t> out, const BigInt& value) const;

 private:
  std::vector<uint32_t> moduli_;
  BigInt product_ = 1;
  std::vector<BigInt> terms_;
  std::vector<BigInt> inverse_terms_;
};

}  // namespace rnsign
