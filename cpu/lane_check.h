// The check of check.h, for a signature in each lane.
#pragma once

#include "core/keys/public_key.h"
#include "core/verdict.h"
#include "cpu/lane_ring.h"

namespace rnsign::cpu {

// Built from the public key alone, so no fault in the private tables can also fool it.
struct LaneCheckKey {
  LaneCheckKey(const LaneMultiplier& multiplier, size_t size_bits, const PublicKey& key);

  LaneModulus<std::vector<Limb>> modulus;
  uint64_t exponent;
};

struct LaneCheck {
  const LaneCheckKey* key;
  ByteView signature;
  ByteView input;
  Verdict* verdict;
};

// Each passes if s < n and s^e mod n = input.
// Needs:  no more checks than lanes, under keys made for `size_bits`.
// Secret: the signatures, because a wrong one reveals the key. Only e affects branches.
void CheckInLanes(const LaneMultiplier& multiplier, size_t size_bits,
                  std::span<const LaneCheck> checks);

}  // namespace rnsign::cpu
