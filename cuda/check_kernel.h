// The check that every signature made on a GPU must pass: s < n and s^e mod n = input. It reads the
// output bytes, the input and the public tables, and nothing that the other kernels computed from.
#pragma once

#include "core/keys/public_key.h"
#include "cuda/team_modulus.h"

namespace rnsign::cuda {

template <KeySize kSize>
struct CheckKernel : TeamKernel {
  static constexpr uint32_t kRowsPerBlock = kTeamsPerBlock;

  // It needs nothing beyond `PublicTables`.
  struct Constants {};
  struct Tables {};
  static void Fill(Constants& /*out*/) {}
  static void Fill(const PublicKey& /*key*/, Tables& /*out*/) {}

  static RNSIGN_DEVICE void Run(const Launch& launch) {
    using Modulus = TeamModulus<kSize>;
    using Number = typename Modulus::Number;
    const uint32_t row = Row();
    const auto& key = launch.Key<PublicTables<kSize>>(row);
    const Modulus n(key);
    const uint64_t e = key.exponent;

    const Number s = Modulus::LoadRow(launch.signatures, row);
    const Number base = n.Multiply(Modulus::Load(key.r_squared), s);
    Number power = base;
    // The teams of a warp may have different exponents. All take a step that any of them needs.
    const auto step = [&](bool needed, const Number& factor) {
      if (simt::Ballot(needed) == 0) return;
      power = Modulus::Choose(MaskFromBit(uint32_t{needed}), n.Multiply(power, factor), power);
    };
    RNSIGN_NO_UNROLL
    for (int bit = kExponentBits - 2; bit >= 0; --bit) {
      const bool started = e >> (bit + 1) != 0;
      step(started, power);
      // As e is odd, the last factor is s. Taken as it is, it also leaves Montgomery's form.
      step(started && (e >> bit & 1) != 0,
           Modulus::Choose(MaskFromBit(uint32_t{bit == 0}), s, base));
    }

    const uint32_t good =
        n.IsReduced(s) & Modulus::AreEqual(power, Modulus::LoadRow(launch.inputs, row));
    if (Declassify(good) && Modulus::Member() == 0) launch.verdicts[row] = Verdict::kPassed;
  }
};

}  // namespace rnsign::cuda
