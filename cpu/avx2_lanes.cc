// Four lanes of 29-bit digits, whose products VPMULDQ makes whole. Compiled for AVX2.
#include "cpu/lane_arithmetic.h"

namespace rnsign::cpu {
namespace {

struct Avx2 {
  using Vector [[gnu::vector_size(32), gnu::may_alias]] = uint64_t;
  // Seven sums, a block, a digit and a product fit the sixteen registers.
  static constexpr size_t kDigitBits = 29;
  static constexpr size_t kTile = 4;
  static constexpr size_t kNarrowWindowDigits = 24;
  static constexpr bool kSplitsProducts = false;

  // Written out, because the compiler would regroup a tile's sums, and spill its products.
  [[gnu::always_inline]] static Vector AddLow(Vector sum, Vector a, const Vector& b) {
    Vector product;
    asm volatile(
        "vpmuldq %3, %2, %1\n"
        "vpaddq  %1, %0, %0"
        : "+x"(sum), "=&x"(product)
        : "x"(a), "xm"(b));
    return sum;
  }

  [[gnu::always_inline]] static Vector SubtractLow(Vector sum, Vector a, const Vector& b) {
    Vector product;
    asm volatile(
        "vpmuldq %3, %2, %1\n"
        "vpsubq  %1, %0, %0"
        : "+x"(sum), "=&x"(product)
        : "x"(a), "xm"(b));
    return sum;
  }
};

}  // namespace

constinit const LaneMethod kAvx2Lanes = LaneArithmetic<Avx2>::Method();

}  // namespace rnsign::cpu
