// Interleaved Montgomery multiplication on two lanes (Bos et al., Algorithm 2).
//
// With the constant +1 / m in place of -1 / m, the result is a difference, D - E, of the upper
// halves of ab and qm. Those two sums take the same steps, and so get a lane each.
#include "cpu/multiplier.h"
#include "cpu/two_lanes.h"

namespace rnsign::cpu {
namespace {

// D < R and E < m, so D - E lies in (-m, R): adding m after a borrow finishes it.
template <class Lanes>
void Multiply(Limb* r, const Limb* a_limbs, const Limb* b_limbs, const ModulusView& modulus) {
  const size_t words = 2 * modulus.size;
  const auto* a = reinterpret_cast<const Word*>(a_limbs);
  const auto* b = reinterpret_cast<const Word*>(b_limbs);
  const auto* m = reinterpret_cast<const Word*>(modulus.limbs);
  const auto inverse = static_cast<uint32_t>(0 - modulus.negated_inverse);

  typename Lanes::Words b_and_m[2 * kMaxLimbs];
  typename Lanes::Sums d_and_e[2 * kMaxLimbs];
  for (size_t i = 0; i < words; ++i) {
    b_and_m[i] = Lanes::Pack(b[i], m[i]);
    d_and_e[i] = Lanes::Widen(0, 0);
  }

  const uint32_t inverse_b0 = inverse * b[0];
  for (size_t j = 0; j < words; ++j) {
    const uint32_t q =
        inverse_b0 * a[j] + inverse * (Lanes::First(d_and_e[0]) - Lanes::Second(d_and_e[0]));
    const auto a_and_q = Lanes::Pack(a[j], q);
    // By the choice of q the two lowest words are equal, and both are dropped.
    auto sums = Lanes::MulAdd(d_and_e[0], a_and_q, b_and_m[0]);
#pragma GCC unroll 4
    for (size_t i = 1; i < words; ++i) {
      sums = Lanes::Add(Lanes::MulAdd(d_and_e[i], a_and_q, b_and_m[i]), Lanes::High(sums));
      d_and_e[i - 1] = Lanes::Low(sums);
    }
    d_and_e[words - 1] = Lanes::High(sums);
  }

  Limbs e;
  for (size_t i = 0; i < words; ++i) {
    reinterpret_cast<Word*>(r)[i] = Lanes::First(d_and_e[i]);
    reinterpret_cast<Word*>(e.data())[i] = Lanes::Second(d_and_e[i]);
  }
  const Limb borrow = Subtract(r, r, e.data(), modulus.size);
  Add(r, r, modulus.limbs, modulus.size, MaskFromBit(borrow));
}

// Interleaving leaves no products for a square to save.
template <class Lanes>
void Square(Limb* r, const Limb* a, const ModulusView& m) {
  Multiply<Lanes>(r, a, a, m);
}

}  // namespace

const Multiplier kInterleavedMultiplier = {1, Multiply<TwoLanes>, Square<TwoLanes>};
const Multiplier kInterleavedTwinMultiplier = {1, Multiply<TwoLanesTwin>, Square<TwoLanesTwin>};

}  // namespace rnsign::cpu
