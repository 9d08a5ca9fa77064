// Builds what a power kernel, and the kernels after it, read from device memory.
#pragma once

#include <cstddef>
#include <new>

#include "core/private_key.h"
#include "core/recoding.h"
#include "cuda/layout.h"

namespace rnsign::cuda {

template <KeySize kSize>
void FillPublicTables(const PublicKey& key, PublicTables<kSize>& out) {
  ToWords(key.modulus(), out.modulus);
  ToWords(Mod(PowerOfTwo(2 * ModulusBits(kSize)), key.modulus()), out.r_squared);
  out.exponent = key.exponent();
  out.negated_inverse = NegatedInverse(out.modulus[0]);
}

template <class Power>
SecretBytes BuildConstants() {
  SecretBytes bytes(sizeof(typename Power::Constants));
  Power::Builder::Fill(*new (bytes.data()) typename Power::Constants{});
  return bytes;
}

template <class Power>
SecretBytes BuildKeyImage(const PrivateKey& key) {
  using Image = KeyImage<Power>;
  static_assert(offsetof(Image, terms) == sizeof(Image::public_tables),
                "FinishKernel relies on it");
  SecretBytes bytes(sizeof(Image));
  Image& image = *new (bytes.data()) Image{};
  const BigInt& modulus = key.public_key().modulus();
  FillPublicTables(key.public_key(), image.public_tables);

  // `FinishKernel` divides a term by W at its own step and at each later one.
  BigInt scale = 1;
  for (size_t prime = 2; prime-- > 0;) {
    const PrimeFactor factor = key.Factor(prime);
    Power::Builder::Fill(factor.prime, image.primes[prime].tables);
    Recode(factor, Power::kSchedule, image.primes[prime].digits);
    const std::vector<BigInt> terms = Power::Builder::ResultTerms(factor.prime);
    for (size_t i = Power::kChannels + 1; i-- > 0;) {
      scale = Mod(scale << 32, modulus);
      ToWords(Mod(terms.at(i) * scale * factor.idempotent, modulus), image.terms[prime][i]);
    }
  }
  return bytes;
}

}  // namespace rnsign::cuda
