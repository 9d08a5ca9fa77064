// Montgomery arithmetic modulo n, for finishing and checking. A team of eight neighbouring lanes
// shares each number, the lowest words in the lowest lane. A whole warp must call together.
// Secret: every operand. Carries cross lanes as ballots, so nothing branches.
#pragma once

#include "core/constant_time.h"
#include "cuda/layout.h"
#include "cuda/ptx.h"
#include "cuda/simt.h"

namespace rnsign::cuda {

inline constexpr uint32_t kTeamLanes = 8;
inline constexpr uint32_t kTeamsPerBlock = 16;

// What kernels with a team to a row have in common.
struct TeamKernel {
  static constexpr uint32_t kThreads = kTeamsPerBlock * kTeamLanes;
  static constexpr uint32_t kMinBlocks = 2;
  static constexpr uint32_t kSharedBytes = 0;
  static constexpr Architectures kArchitectures{};

  static RNSIGN_DEVICE uint32_t Row() {
    return simt::Block() * kTeamsPerBlock + simt::Thread() / kTeamLanes;
  }
};

template <KeySize kSize>
class TeamModulus {
 public:
  static constexpr uint32_t kShare = kWords<kSize> / kTeamLanes;

  // This lane's words of a number.
  struct alignas(16) Number {
    uint32_t words[kShare];
  };

  // A sum under way. Each column keeps its own carries until `Finish`.
  struct Sum {
    Column columns[kShare];
  };

  RNSIGN_DEVICE explicit TeamModulus(const PublicTables<kSize>& key)
      : n_(Load(key.modulus)), negated_inverse_(key.negated_inverse) {}

  static RNSIGN_DEVICE uint32_t Member() { return simt::Lane() % kTeamLanes; }

  static RNSIGN_DEVICE Number Load(const uint32_t* words) {
    return reinterpret_cast<const Number*>(words)[Member()];
  }

  static RNSIGN_DEVICE Number LoadRow(const uint32_t* rows, uint32_t row) {
    Number x;
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) {
      x.words[i] = SwapBytes(rows[WordIndex<kSize>(row, Member() * kShare + i)]);
    }
    return x;
  }

  static RNSIGN_DEVICE void StoreRow(const Number& x, uint32_t* rows, uint32_t row) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) {
      rows[WordIndex<kSize>(row, Member() * kShare + i)] = SwapBytes(x.words[i]);
    }
  }

  // sum = (sum + a * word + q * n) / W, with q chosen to make the division exact.
  // Needs: a < n. Then a sum below 2n stays so.
  RNSIGN_DEVICE void Step(Sum& sum, const Number& a, uint32_t word) const {
    Column* columns = sum.columns;
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) MulAccumulate(columns[i], a.words[i], word);
    const uint32_t q = From(0, columns[0].low * negated_inverse_);
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) MulAccumulate(columns[i], n_.words[i], q);

    // The lowest word moves to the lane below. The highest lane gets lane 0's, which is zero.
    const Column leaving = columns[0];
    RNSIGN_UNROLL
    for (uint32_t i = 1; i < kShare; ++i) columns[i - 1] = columns[i];
    columns[kShare - 1] = {From(Member() + 1, leaving.low), 0, 0};
    Accumulate(columns[0], leaving.top, leaving.high);
  }

  // Needs: the sum is below 2n, and comes from `Step`. Gives: the sum modulo n.
  RNSIGN_DEVICE Number Finish(Sum sum) const {
    Number x;
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) {
      if (i > 0) Accumulate(sum.columns[i], sum.columns[i - 1].top, sum.columns[i - 1].high);
      x.words[i] = sum.columns[i].low;
    }
    const uint32_t from_below = From(Member() - 1, sum.columns[kShare - 1].high);
    const uint32_t carry = AddWords(x, Member() == 0 ? 0 : from_below);
    const uint32_t carries = Ripple(carry, AllWordsAre(x, ~0U));
    AddWords(x, carries >> Member() & 1);
    const uint32_t overflow = From(0, from_below) | carries >> kTeamLanes;

    Number reduced = x;
    const uint32_t below_n = SubtractModulus(reduced);
    return Choose(MaskFromBit(below_n & ~overflow), x, reduced);
  }

  // Returns ab / R mod n. Needs: a < n. Any b will do.
  RNSIGN_DEVICE Number Multiply(const Number& a, const Number& b) const {
    Sum sum;
    RNSIGN_NO_UNROLL
    for (uint32_t member = 0; member < kTeamLanes; ++member) {
      RNSIGN_UNROLL
      for (uint32_t i = 0; i < kShare; ++i) Step(sum, a, From(member, b.words[i]));
    }
    return Finish(sum);
  }

  // These two return 1 or 0, in every lane.
  RNSIGN_DEVICE uint32_t IsReduced(Number x) const { return SubtractModulus(x); }

  static RNSIGN_DEVICE uint32_t AreEqual(Number a, const Number& b) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) a.words[i] ^= b.words[i];
    return (Votes(AllWordsAre(a, 0)) + 1) >> kTeamLanes;
  }

  static RNSIGN_DEVICE Number Choose(uint32_t mask, Number if_set, const Number& if_clear) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i)
      if_set.words[i] = Select(mask, if_set.words[i], if_clear.words[i]);
    return if_set;
  }

 private:
  static RNSIGN_DEVICE uint32_t FirstLane() { return simt::Lane() - Member(); }

  static RNSIGN_DEVICE uint32_t From(uint32_t member, uint32_t value) {
    return simt::Shuffle(value, FirstLane() + member % kTeamLanes);
  }

  static RNSIGN_DEVICE uint32_t Votes(bool vote) {
    return simt::Ballot(vote) >> FirstLane() & ((1U << kTeamLanes) - 1);
  }

  // Each lane says whether it makes a carry, or else would pass one on. An addition does the
  // rippling: bit i of the result enters lane i, and the bit above them leaves the team.
  static RNSIGN_DEVICE uint32_t Ripple(uint32_t generates, bool propagates) {
    const uint32_t through = Votes(propagates);
    return ((Votes(generates != 0) << 1) + through) ^ through;
  }

  static RNSIGN_DEVICE bool AllWordsAre(const Number& x, uint32_t value) {
    uint32_t difference = 0;
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) difference |= x.words[i] ^ value;
    return difference == 0;
  }

  static RNSIGN_DEVICE uint32_t AddWords(Number& x, uint32_t carry) {
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) carry = AddWord(x.words[i], carry);
    return carry;
  }

  // x -= n. Returns the borrow.
  RNSIGN_DEVICE uint32_t SubtractModulus(Number& x) const {
    uint32_t borrow = 0;
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) borrow = SubtractWord(x.words[i], n_.words[i], borrow);
    const uint32_t borrows = Ripple(borrow, AllWordsAre(x, 0));
    borrow = borrows >> Member() & 1;
    RNSIGN_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) borrow = SubtractWord(x.words[i], 0, borrow);
    return borrows >> kTeamLanes;
  }

  Number n_;
  uint32_t negated_inverse_;
};

}  // namespace rnsign::cuda
