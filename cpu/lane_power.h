// The primes' shares of signatures, each in a lane: the input to the private exponent, modulo that
// prime.
#pragma once

#include "core/exponentiation.h"
#include "core/keys/private_key.h"
#include "cpu/lane_ring.h"

namespace rnsign::cpu {

// What is precomputed for one prime of a key of a regular size. Secret, all of it.
struct LanePrime {
  LanePrime(const LaneMultiplier& multiplier, KeySize size, const PrimeFactor& factor);

  std::vector<std::span<std::byte>> SecretRegions();

  LaneModulus<> modulus;
  SecretVector<Limb> shift;  // 2^PrimeBits, in Montgomery's form.
  SecretBytes digits;
};

struct LanePower {
  const LanePrime* prime;
  ByteView input;
  std::span<Limb> result;  // It gets the power in Montgomery's form, below the prime.
};

// Needs: no more powers than lanes, under primes that were made for that size.
void RaiseInLanes(const LaneMultiplier& multiplier, KeySize size,
                  std::span<const LanePower> powers);

}  // namespace rnsign::cpu
