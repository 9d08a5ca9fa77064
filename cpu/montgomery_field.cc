// The field whose elements are limbs in Montgomery's form, xR mod p.
#include "cpu/field.h"
#include "cpu/montgomery.h"

namespace rnsign::cpu {
namespace {

class MontgomeryField final : public Field {
 public:
  MontgomeryField(const Multiplier& multiplier, const BigInt& prime, size_t modulus_bits)
      : prime_(multiplier, prime) {
    for (size_t i = 0; i < CeilDiv(modulus_bits, prime_.size() * kLimbBits); ++i) {
      chunk_weights_.push_back(prime_.Constant(1, i + 2));
    }
  }

  size_t element_limbs() const override { return RoundUp(prime_.size(), 8); }

  void Enter(Limb* x, const Limbs& input) const override {
    std::fill_n(x, element_limbs(), 0);
    size_t start = 0;
    for (const SecretVector<Limb>& weight : chunk_weights_) {
      Limbs chunk{};
      std::copy_n(&input[start], std::min(prime_.size(), input.size() - start), chunk.begin());
      prime_.AddProduct(x, chunk.data(), weight.data());
      start += prime_.size();
    }
  }

  void Multiply(Limb* x, const Limb* y) const override { prime_.Multiply(x, x, y); }
  void Square(Limb* x) const override { prime_.Square(x, x); }

  Limbs Leave(const Limb* x) const override {
    Limbs value = {1};
    prime_.Multiply(value.data(), value.data(), x);
    return value;
  }

  std::vector<std::span<std::byte>> SecretRegions() override {
    std::vector<std::span<std::byte>> regions = {prime_.memory()};
    for (SecretVector<Limb>& weight : chunk_weights_)
      regions.push_back(std::as_writable_bytes(std::span(weight)));
    return regions;
  }

 private:
  Montgomery prime_;
  // An input is a sum of chunks times R^i. R^(i + 2) mod p takes chunk i to Montgomery's form.
  std::vector<SecretVector<Limb>> chunk_weights_;
};

}  // namespace

std::unique_ptr<Field> NewMontgomeryField(const Multiplier& multiplier, const BigInt& prime,
                                          size_t modulus_bits) {
  return std::make_unique<MontgomeryField>(multiplier, prime, modulus_bits);
}

}  // namespace rnsign::cpu
