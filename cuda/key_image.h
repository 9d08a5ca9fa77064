// Builds what a power kernel, and the kernels around it, read from device memory.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>
#include <variant>

#include "core/keys/private_key.h"
#include "core/recoding.h"
#include "cuda/fold_kernel.h"
#include "cuda/key_sizes.h"
#include "cuda/layout.h"

namespace rnsign::cuda {

template <KeySize kSize>
void FillPublicTables(const PublicKey& key, PublicTables<kSize>& out) {
  ToWords(key.modulus(), out.modulus);
  ToWords(Mod(PowerOfTwo(2 * ModulusBits(kSize)), key.modulus()), out.r_squared);
  out.exponent = key.exponent();
  out.negated_inverse = NegatedInverse(out.modulus[0]);
}

// A key of that size, as it lies in device memory. All but its first member is secret.
template <KeySize kSize, class Power>
struct KeyImage {
  static constexpr KeySize kModulusSize = ModulusSizeOf(kSize);
  static constexpr size_t kPrimes = PrimeCount(kSize);
  static constexpr bool kFolds = kModulusSize != Power::kSize;
  using Fold = FoldKernel<kModulusSize, PrimeBits(Power::kSize) / 32>;
  static_assert(Fold::kSumWords <= Power::kChannels, "a sum lies in place of its weights");

  PublicTables<kModulusSize> public_tables;
  // What each weight, and then alpha, is worth in the signature. See `FinishKernel`.
  uint32_t terms[kPrimes][Power::kChannels + 1][kWords<kSize>];
  PrimeImage<Power> primes[kPrimes];
  std::conditional_t<kFolds, typename Fold::Prime, std::monostate> fold_tables[kPrimes];
};

// What the other kernels read, and after it what the check has of its own.
template <class Power, class Check>
struct WithCheck {
  Power power;
  Check check;
};

template <class Power, class Check>
SecretBytes BuildConstants() {
  using Constants = WithCheck<typename Power::Constants, typename Check::Constants>;
  SecretBytes bytes(sizeof(Constants));
  Constants& constants = *new (bytes.data()) Constants{};
  Power::Builder::Fill(constants.power);
  Check::Fill(constants.check);
  return bytes;
}

template <KeySize kSize, class Power, class Check>
SecretBytes BuildKeyImage(const PrivateKey& key) {
  using Key = KeyImage<kSize, Power>;
  static_assert(offsetof(Key, terms) == sizeof(Key::public_tables), "FinishKernel relies on it");
  using Image = WithCheck<Key, typename Check::Tables>;
  SecretBytes bytes(sizeof(Image));
  auto& [image, check_tables] = *new (bytes.data()) Image{};
  Check::Fill(key.public_key(), check_tables);
  const BigInt& modulus = key.public_key().modulus();
  FillPublicTables(key.public_key(), image.public_tables);

  // `FinishKernel` divides a term by W at its own step and at each later one.
  BigInt scale = 1;
  for (size_t prime = Key::kPrimes; prime-- > 0;) {
    const PrimeFactor factor = key.Factor(prime);
    if constexpr (Key::kFolds) Key::Fold::Fill(factor.prime, image.fold_tables[prime]);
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
