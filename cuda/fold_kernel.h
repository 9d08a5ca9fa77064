// Shortens an input that is longer than a power kernel's bases can hold, modulo each prime.
//
// For primes of k words, a power kernel takes an operand of up to 2k words. Given fewer, it takes
// them for the upper ones, with zeros below. The sum of the input's words, each times a constant
// below p, has k + 2. So the constant of word j is W^j / W^(k - 2) mod p.
//
// The sum is left where the power kernel will put its weights, and is wiped with those.
// Secret: the constants and the sum, either of which reveals the prime.
#pragma once

#include "core/big_int.h"
#include "cuda/team_modulus.h"

namespace rnsign::cuda {

// A team takes one prime of one row.
template <KeySize kSize, uint32_t kPrimeWords>
class FoldKernel : public TeamKernel {
  static constexpr uint32_t kShare = kPrimeWords / kTeamLanes;
  static_assert(kPrimeWords % (2 * kTeamLanes) == 0);

  // A lane's words of a constant.
  struct alignas(kShare % 4 == 0 ? 16 : 8) Share {
    uint32_t words[kShare];
  };

 public:
  static constexpr uint32_t kSumWords = kPrimeWords + 2;

  struct Prime {
    Share constants[kWords<kSize>][kTeamLanes];
  };

  static void Fill(const BigInt& prime, Prime& out) {
    BigInt constant = Inverse(PowerOfTwo(size_t{32} * (2 * kPrimeWords - kSumWords)), prime);
    for (auto& shares : out.constants) {
      BigInt rest = constant;
      for (Share& share : shares) {
        for (uint32_t& word : share.words) {
          word = static_cast<uint32_t>(rest.get_ui());
          rest >>= 32;
        }
      }
      constant = Mod(constant << 32, prime);
    }
  }

  static RNSIGN_DEVICE void Run(const Launch& launch) {
    const auto [group, which] = launch.Deal(simt::Block());
    const uint32_t row = group * kTeamsPerBlock + simt::Thread() / kTeamLanes;
    const uint32_t member = simt::Lane() % kTeamLanes;
    const Prime& prime = launch.InKey<Prime>(row, launch.fold_tables_at)[which];

    Column columns[kShare];
    for (uint32_t j = 0; j < kWords<kSize>; ++j) {
      const uint32_t word = SwapBytes(launch.inputs[WordIndex<kSize>(row, j)]);
      const Share share = prime.constants[j][member];
      RNSIGN_UNROLL
      for (uint32_t i = 0; i < kShare; ++i) MulAccumulate(columns[i], share.words[i], word);
    }

    // Each pass takes the carry that the lane below found in the pass before, so it settles one
    // more lane. What a column carries on is its upper two words.
    uint32_t words[kShare] = {};
    Column last;
    RNSIGN_NO_UNROLL
    for (uint32_t pass = 0; pass < kTeamLanes; ++pass) {
      const uint32_t has_lane_below = ~MaskIfEqual(member, 0U);
      const uint32_t below = (simt::Lane() - 1) % simt::kWarpSize;
      last.high = simt::Shuffle(last.high, below) & has_lane_below;
      last.top = simt::Shuffle(last.top, below) & has_lane_below;
      RNSIGN_UNROLL
      for (uint32_t i = 0; i < kShare; ++i) {
        Column column = columns[i];
        Accumulate(column, last.top, last.high);
        words[i] = column.low;
        last = column;
      }
    }

    uint32_t* sum = launch.Weights(row, which);  // Big-endian, as an input is.
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i)
      sum[kSumWords - 1 - (member * kShare + i)] = SwapBytes(words[i]);
    if (member == kTeamLanes - 1) {
      sum[1] = SwapBytes(last.high);
      sum[0] = SwapBytes(last.top);
    }
  }
};

}  // namespace rnsign::cuda
