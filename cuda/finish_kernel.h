// Leaves the RNS and recombines the primes, in one sum.
//
// Each power is a weighted sum of CRT terms, and the signature is a weighted sum of the powers.
// So the signature is the sum of all the weights, each times a constant modulo n. One Montgomery
// step takes in one weight; the constants carry the powers of W that the later steps divide by.
#pragma once

#include "cuda/channel.h"
#include "cuda/team_modulus.h"

namespace rnsign::cuda {

template <KeySize kSize>
struct FinishKernel : TeamKernel {
  static RNSIGN_DEVICE void Run(const Launch& launch) {
    using Modulus = TeamModulus<kSize>;
    const uint32_t row = Row();
    const auto& key = launch.Key<PublicTables<kSize>>(row);
    const Modulus n(key);
    const auto* term = reinterpret_cast<const uint32_t*>(&key + 1);  // KeyImage::terms
    const uint32_t* weights = launch.Weights(row, 0);

    typename Modulus::Sum sum;
    RNSIGN_NO_UNROLL
    for (uint32_t prime = 0; prime < launch.primes; ++prime, weights += launch.channels) {
      uint32_t shares = 0;
      for (uint32_t i = 0; i < launch.channels; ++i, term += kWords<kSize>) {
        shares += AlphaShare(weights[i]);
        n.Step(sum, Modulus::Load(term), weights[i]);
      }
      n.Step(sum, Modulus::Load(term), AlphaFromShares(shares));
      term += kWords<kSize>;
    }
    Modulus::StoreRow(n.Finish(sum), launch.signatures, row);
  }
};

}  // namespace rnsign::cuda
