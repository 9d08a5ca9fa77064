// The mathematics of gpu-tensor: RNS Montgomery multiplication in which each base extension is a
// product of bytes by a matrix. docs/arithmetic.md derives it.
//
// Each input byte has a matrix row of its own, so every constant factor folds into the matrices. A
// number x is held as -x / B mod a_i in base A, and as x W / A mod b_j in base B. A product with a
// matrix gives two sums for each channel, over the low and the high 16 bits of its entries.
//
//   t           = Redc(x_A y_A)
//   low, high   = bytes(t) . a_to_b
//   z_B         = Redc(x_B y_B + low + W high)                 z = (xy + qp) / A
//   low, high   = bytes(z_B) . b_to_a
//   alpha       = floor(high[0] / 2^16)                        channel 0 of A has no modulus
//   z_A         = low + 2^16 high + alpha - floor(high / 2^14) a_i
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <vector>

#include "core/bytes.h"
#include "core/rns/base.h"

namespace rnsign::cuda {

enum Base : uint8_t { kBaseA, kBaseB };

// For a modulus of that many bits, the channels that B has and that A needs. B's are rounded up to
// what one or two wgmma shapes cover.
constexpr uint32_t TensorChannelsOfB(size_t bits) {
  return std::array{20U, 36U, 56U, 72U}.at(bits / 512 - 1);
}
constexpr uint32_t TensorChannelsOfA(size_t bits) { return CeilDiv(bits + 19, 30); }

// Both bases have `channels()` places. A's moduli take the last ones, and the rest have none.
class TensorBases {
 public:
  // Receives the entries of a matrix that are not zero. Row 4i + k is for byte k of channel i.
  using MatrixSink = absl::FunctionRef<void(size_t row, size_t channel, uint32_t entry)>;

  // For moduli of up to 512, 1024, 1536 or 2048 bits. The first call asserts every bound.
  static const TensorBases& For(size_t bits);

  const RnsBase& a() const { return a_; }
  const RnsBase& b() const { return b_; }
  size_t channels() const { return b_.size(); }
  // S. The bytes of t add up to no more, so q < SA. Operands below 2Sp then give a z below 2Sp.
  uint32_t byte_sum() const { return byte_sum_; }

  // 0 for a place that is not used.
  uint32_t Modulus(Base base, size_t channel) const;
  // What a channel holds of x, if it is scaled that many times. Once is the usual form.
  uint32_t Encode(Base base, size_t channel, const BigInt& x, int scalings = 1) const;

  // Secret, if p is.
  void TabulateAToB(const BigInt& p, MatrixSink sink) const;
  void TabulateBToA(MatrixSink sink) const;

  // Multiplied into a channel of A, this gives its CRT weight. `ResultTerms` says what the weights,
  // and then their alpha, are worth modulo p once Montgomery's form is undone.
  uint32_t ToWeight(size_t channel) const;
  std::vector<BigInt> ResultTerms(const BigInt& p) const;

 private:
  explicit TensorBases(size_t bits);

  size_t FirstOfA() const { return channels() - a_.size(); }
  // Byte `row` of z_B is worth this many times B_j.
  uint32_t WeightInB(size_t row) const;
  void CheckBounds(size_t bits) const;

  RnsBase a_;
  uint32_t byte_sum_;
  RnsBase b_;
  std::vector<uint32_t> scales_[2];  // By base and channel.
};

}  // namespace rnsign::cuda
