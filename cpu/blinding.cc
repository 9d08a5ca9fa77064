#include "cpu/blinding.h"

#include "core/constant_time.h"
#include "core/random.h"
#include "cpu/engines.h"

namespace rnsign::cpu {

Blinding::Blinding(const PublicKey& key, const Task& task)
    : task_(task),
      bytes_(key.bytes()),
      n_(FastestMultiplier(), key.modulus()),
      checker_(FastestMultiplier(), key),
      inverses_((task.verdicts.size() + 1) * n_.size()),
      inputs_(task.inputs.size()),
      signatures_(task.inputs.size()),
      verdicts_(task.verdicts.size(), Verdict::kFailed) {
  SecretVector<Limb> factors(inverses_.size());
  DrawFactors(factors);
  for (size_t i = 0; i < verdicts_.size(); ++i) {
    Limbs power;
    n_.Raise(power.data(), Row(factors, i), key.exponent());
    Limbs blinded{};
    n_.AddProduct(blinded.data(), power.data(),
                  LoadBigEndian(task.inputs.subspan(i * bytes_, bytes_)).data());
    StoreBigEndian(blinded, std::span(inputs_).subspan(i * bytes_, bytes_));
  }
  Invert(factors, key.modulus());
}

// A random number below R^2, reduced, is within 1/R of uniform. It is read as r R.
void Blinding::DrawFactors(SecretVector<Limb>& factors) const {
  SecretVector<Limb> noise(2 * factors.size());
  FillRandom({reinterpret_cast<uint8_t*>(noise.data()), noise.size() * sizeof(Limb)});
  const SecretVector<Limb> weights[] = {n_.Constant(1, 1), n_.Constant(1, 2)};
  for (size_t i = 0; i < noise.size() / n_.size(); ++i)
    n_.AddProduct(Row(factors, i / 2), Row(noise, i), weights[i % 2].data());
}

// Montgomery's trick: one inversion of the product, and three multiplications for each factor. The
// product includes a last factor that blinds no input. That makes it independent of all the others,
// so GMP may invert it in variable time.
void Blinding::Invert(SecretVector<Limb>& factors, const BigInt& modulus) {
  const size_t count = verdicts_.size();
  // Row i becomes the product of the factors from i on.
  std::copy_n(Row(factors, count), n_.size(), Row(inverses_, count));
  for (size_t i = count; i-- > 0;)
    n_.AddProduct(Row(inverses_, i), Row(inverses_, i + 1), Row(factors, i));

  Declassify(Row(inverses_, 0), n_.size() * sizeof(Limb));
  const BigInt product = FromWords(std::span(Row(inverses_, 0), n_.size()));
  SecretVector<Limb> inverse = n_.Constant(Inverse(product, modulus), 2);
  for (size_t i = 0; i < count; ++i) {
    n_.Multiply(Row(inverses_, i), inverse.data(), Row(inverses_, i + 1));
    n_.Multiply(inverse.data(), inverse.data(), Row(factors, i));
  }
}

Task Blinding::BlindedTask() { return {task_.key, inputs_, signatures_, verdicts_}; }

void Blinding::Unblind() {
  for (size_t i = 0; i < verdicts_.size(); ++i) {
    const MutableByteView signature = task_.signatures.subspan(i * bytes_, bytes_);
    Limbs unblinded{};
    n_.AddProduct(unblinded.data(), Row(inverses_, i),
                  LoadBigEndian(ByteView(signatures_).subspan(i * bytes_, bytes_)).data());
    StoreBigEndian(unblinded, signature);
    if (verdicts_[i] == Verdict::kPassed)
      task_.verdicts[i] = checker_.Check(signature, task_.inputs.subspan(i * bytes_, bytes_));
    if (task_.verdicts[i] != Verdict::kPassed) Wipe(signature.data(), signature.size());
  }
}

}  // namespace rnsign::cpu
