// Karatsuba over the schoolbook blocks of mulx_blocks.S, followed by a separate Montgomery
// reduction (Ochoa-Jiménez et al., section III-A).
#include "cpu/karatsuba.h"
#include "cpu/multiplier.h"

// Each needs n to be a positive multiple of 8. A product t has 2n limbs and overlaps no operand.
extern "C" {
void RnsignMulxMultiply(uint64_t* t, const uint64_t* a, const uint64_t* b, size_t n);
void RnsignMulxSquare(uint64_t* t, const uint64_t* a, size_t n);
// r = t / R mod m, as `Multiplier` describes. Overwrites t.
void RnsignMulxReduce(uint64_t* r, uint64_t* t, const uint64_t* m, uint64_t negated_inverse,
                      size_t n);
uint64_t RnsignMulxAdd(uint64_t* r, const uint64_t* a, const uint64_t* b, size_t n);
uint64_t RnsignMulxSubtract(uint64_t* r, const uint64_t* a, const uint64_t* b, size_t n);
}

namespace rnsign::cpu {
namespace {

struct Blocks {
  static constexpr size_t kBlock = 8;
  static constexpr auto Product = RnsignMulxMultiply;
  static constexpr auto Square = RnsignMulxSquare;
  static constexpr auto Add = RnsignMulxAdd;
  static constexpr auto Subtract = RnsignMulxSubtract;
};

void Reduce(Limb* r, Limb* t, const ModulusView& m) {
  RnsignMulxReduce(r, t, m.limbs, m.negated_inverse, m.size);
}

template <size_t kSplitProducts, size_t kSplitSquares>
constexpr Multiplier kMulx =
    Separated<Karatsuba<Blocks, kSplitProducts>::SubtractiveProduct,
              Karatsuba<Blocks, kSplitSquares>::Square, Reduce>(Blocks::kBlock);

}  // namespace

// The shortest operands on which Karatsuba's extra additions cost less than the products they save.
const Multiplier kMulxMultiplier = kMulx<32, 64>;
const Multiplier kMulxSchoolbookMultiplier = kMulx<kNeverSplit, kNeverSplit>;
const Multiplier kMulxKaratsubaMultiplier = kMulx<16, 16>;

}  // namespace rnsign::cpu
