#include "cpu/engines.h"

#include "cpu/field_engine.h"
#include "cpu/lane_engine.h"
#include "cpu/two_lanes.h"

// Names something that is compiled for x86-64 only. No other CPU has the features that reach it.
#ifdef __x86_64__
#define ON_X86(name) (&(name))
#else
#define ON_X86(name) nullptr
#endif

namespace rnsign::cpu {
namespace {

using NewRnsField = std::unique_ptr<Field> (*)(const BigInt& prime, KeySize size);

std::shared_ptr<Engine> OnLimbs(const Multiplier* multiplier,
                                absl::Status (*require_size)(KeySize) = RequireCommonSize) {
  const auto new_field = [multiplier](const BigInt& prime, const PrivateKey& key) {
    return NewMontgomeryField(*multiplier, prime, key.public_key().bits());
  };
  return NewFieldEngine({new_field, multiplier, require_size});
}

std::shared_ptr<Engine> OnResidues(NewRnsField new_rns_field, const Features& features) {
  const auto new_field = [new_rns_field](const BigInt& prime, const PrivateKey& key) {
    return new_rns_field(prime, key.size());
  };
  return NewFieldEngine({new_field, &FastestMultiplier(features)});
}

EngineOffer Offer(std::string name, bool supported, std::string_view needs,
                  std::shared_ptr<Engine> engine) {
  if (supported) return {std::move(name), std::move(engine)};
  return {std::move(name), absl::FailedPreconditionError(absl::StrCat("this CPU lacks ", needs))};
}

}  // namespace

const Multiplier& FastestMultiplier(const Features& features) {
  return *(features.adx ? ON_X86(kMulxMultiplier) : &kCombaMultiplier);
}

std::vector<EngineOffer> OfferEngines(const Features& features) {
  return {
      Offer("cpu-ifma", features.ifma, "AVX-512 IFMA", NewLaneEngine(ON_X86(kIfmaLanes))),
      Offer("cpu-ifma-single", features.ifma, "AVX-512 IFMA", NewLaneEngine(ON_X86(kIfmaSingle))),
      Offer("cpu-avx2", features.avx2, "AVX2", NewLaneEngine(ON_X86(kAvx2Lanes))),
      Offer("cpu-mulx", features.adx, "MULX and ADX",
            OnLimbs(ON_X86(kMulxMultiplier), RequireRegularSize)),
      Offer("cpu-rns-kawamura", features.avx2, "AVX2",
            OnResidues(ON_X86(NewKawamuraField), features)),
      Offer("cpu-rns-jeljeli", features.avx2, "AVX2",
            OnResidues(ON_X86(NewJeljeliField), features)),
      Offer("cpu-simd2", kHasTwoLanes, "SSE2 and NEON", OnLimbs(&kInterleavedMultiplier)),
      Offer("cpu-simd2-karatsuba", kHasTwoLanes, "SSE2 and NEON", OnLimbs(&kCascadeMultiplier)),
      {"cpu-portable", OnLimbs(&kCombaMultiplier, /*require_size=*/nullptr)},
  };
}

}  // namespace rnsign::cpu
