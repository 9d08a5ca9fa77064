#include <catch2/generators/catch_generators.hpp>

#include "core/test_keys.h"
#include "cpu/check.h"
#include "cpu/engines.h"
#include "cpu/field.h"
#include "cpu/table_pass.h"
#include "tests/support/signing.h"

namespace rnsign::testing {
namespace {

using cpu::Limb;
using cpu::Limbs;

Limbs ToLimbs(const BigInt& value) {
  Limbs limbs;
  ToWords(value, limbs);
  return limbs;
}

void CompareWithGmp(const cpu::Multiplier& multiplier, size_t size) {
  Random random;
  const BigInt radix = PowerOfTwo(64 * size);
  for (const BigInt& modulus :
       std::vector<BigInt>{radix - 1, radix / 2 + 1, 3, random.Below(radix) | 1}) {
    const Limbs m = ToLimbs(modulus);
    const cpu::ModulusView view{m.data(), size, NegatedInverse(m[0])};
    const BigInt inverse = Inverse(radix, modulus);
    const std::vector<BigInt> values = random.EdgeThenRandomBelow(radix, 14);
    for (const BigInt& a : values) {
      CAPTURE(size, modulus, a);
      Limbs r = ToLimbs(a);
      multiplier.square(r.data(), r.data(), view);
      REQUIRE(FromWords(r) % modulus == a * a * inverse % modulus);
      for (const BigInt& b : values) {
        r = ToLimbs(a);
        multiplier.multiply(r.data(), r.data(), ToLimbs(b).data(), view);
        CAPTURE(b);
        REQUIRE(FromWords(r) % modulus == a * b * inverse % modulus);
        REQUIRE((b >= modulus || FromWords(r) < 2 * modulus));
      }
    }
  }
}

TEST_CASE("Comba agrees with GMP", "[cpu]") {
  const auto* multiplier = GENERATE(&cpu::kCombaMultiplier, &cpu::kPlainCombaMultiplier);
  CompareWithGmp(*multiplier, GENERATE(1, 2, 3, 11, 16, 17, 128));
}

TEST_CASE("Interleaved multiplication on two lanes agrees with GMP", "[cpu]") {
  const auto* multiplier = GENERATE(&cpu::kInterleavedMultiplier, &cpu::kInterleavedTwinMultiplier);
  CompareWithGmp(*multiplier, GENERATE(1, 2, 11, 16, 64));
}

TEST_CASE("Cascade and double operand scanning agree with GMP", "[cpu]") {
  const auto* multiplier =
      GENERATE(&cpu::kCascadeMultiplier, &cpu::kCascadeSchoolbookMultiplier,
               &cpu::kCascadeKaratsubaMultiplier, &cpu::kCascadeTwinMultiplier);
  CompareWithGmp(*multiplier, GENERATE(4, 8, 12, 16, 24, 32, 48, 64));
}

#ifdef __x86_64__

TEST_CASE("MULX under Karatsuba agrees with GMP", "[cpu]") {
  if (!cpu::HostFeatures().adx) SKIP("this CPU lacks MULX and ADX");
  const auto* multiplier = GENERATE(&cpu::kMulxMultiplier, &cpu::kMulxSchoolbookMultiplier,
                                    &cpu::kMulxKaratsubaMultiplier);
  CompareWithGmp(*multiplier, GENERATE(8, 16, 24, 32, 40, 48, 56, 64, 128));
}

TEST_CASE("The RNS fields agree with GMP", "[cpu]") {
  if (!cpu::HostFeatures().avx2) SKIP("this CPU lacks AVX2");
  const auto new_field = GENERATE(&cpu::NewKawamuraField, &cpu::NewJeljeliField);
  for (const KeySize size : kCommonKeySizes) {
    const BigInt prime = PrimeFrom(PowerOfTwo(PrimeBits(size)) - 1, -1);
    const auto field = new_field(prime, size);
    const std::vector<BigInt> values =
        Random().EdgeThenRandomBelow(PowerOfTwo(ModulusBits(size)), 14);
    alignas(64) Limbs x;
    alignas(64) Limbs y;
    for (const BigInt& a : values) {
      for (const BigInt& b : values) {
        CAPTURE(PrimeBits(size), a, b);
        field->Enter(x.data(), ToLimbs(a));
        field->Enter(y.data(), ToLimbs(b));
        field->Multiply(x.data(), y.data());
        field->Square(x.data());
        REQUIRE(FromWords(field->Leave(x.data())) % prime == a * a * b * b % prime);
      }
    }
  }
}

#endif

TEST_CASE("The table pass finds each entry", "[cpu]") {
  constexpr uint32_t kEntries = 32;
  for (const size_t limbs : {8, 16, 24, 40}) {
    SecretVector<Limb> table(kEntries * limbs);
    ToWords(Random().Below(PowerOfTwo(64 * table.size())), table);
    SecretVector<Limb> found(limbs);
    for (uint32_t i = 0; i < kEntries; ++i) {
      cpu::SelectEntry(found.data(), table.data(), kEntries, limbs, i);
      REQUIRE(std::ranges::equal(found, std::span(table).subspan(i * limbs, limbs)));
    }
  }
}

TEST_CASE("The CPU's check passes only the one right signature", "[cpu]") {
  const PrivateKey key = DataKey("modulus-2047.pem");
  const BigInt& n = key.public_key().modulus();
  const cpu::Checker checker(cpu::kCombaMultiplier, key.public_key());
  const BigInt s = Random().Below(n);
  const auto verdict = [&](const BigInt& candidate) {
    Bytes signature(256);
    Bytes input(256);
    ToBigEndian(candidate, signature);
    ToBigEndian(PowMod(s, 65537, n), input);
    return checker.Check(signature, input);
  };
  CHECK(verdict(s) == Verdict::kPassed);
  CHECK(verdict(s + n) == Verdict::kFailed);
  CHECK(verdict((s + key.Factor(0).prime) % n) == Verdict::kFailed);  // Right modulo one prime.
  CHECK(verdict(0) == Verdict::kFailed);

  Bytes signature(256);
  ToBigEndian(s, signature);
  for (size_t byte = 0; byte < 256; byte += 5) {
    Bytes other_input(256);
    ToBigEndian(PowMod(s, 65537, n), other_input);
    other_input[byte] ^= 1;
    CAPTURE(byte);
    REQUIRE(checker.Check(signature, other_input) == Verdict::kFailed);
  }
}

TEST_CASE("A CPU without AVX2 or ADX still signs", "[cpu]") {
  for (const cpu::Features features :
       {cpu::Features{}, cpu::Features{.avx2 = cpu::HostFeatures().avx2}}) {
    for (const auto& [name, engine, gpu] : cpu::OfferEngines(features)) {
      CAPTURE(name);
      const bool needs_avx2 = name == "cpu-avx2" || name.starts_with("cpu-rns");
      const bool needs_nothing = name == "cpu-portable" || name.starts_with("cpu-simd2");
      REQUIRE(engine.ok() == (needs_nothing || (needs_avx2 && features.avx2)));
      if (!engine.ok()) continue;
      Work work(**engine, TestKey(KeySize::k1024), {12345});
      REQUIRE_OK(work.SignOn(**engine));
      work.RequireAllRight();
    }
  }
}

}  // namespace
}  // namespace rnsign::testing
