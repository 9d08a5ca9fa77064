#include "tests/support/ifma_twin.h"

#include "cpu/lane_arithmetic.h"
#include "cpu/spread_arithmetic.h"

namespace rnsign::testing {
namespace {

struct IfmaTwin {
  using Vector [[gnu::vector_size(64), gnu::may_alias]] = uint64_t;
  static constexpr size_t kDigitBits = 52;
  static constexpr size_t kTile = 5;
  static constexpr bool kSplitsProducts = true;

  // As VPMADD52 does, this reads the low 52 bits of each factor, and adds 52 bits of their product.
  template <size_t kShift>
  [[gnu::noinline]] static void AddHalf(Vector& sum, const Vector& a, const Vector& b) {
    constexpr uint64_t kMask = (uint64_t{1} << kDigitBits) - 1;
    for (size_t i = 0; i < 8; ++i)
      sum[i] += static_cast<uint64_t>(__uint128_t{a[i] & kMask} * (b[i] & kMask) >> kShift) & kMask;
  }

  static Vector AddLow(Vector sum, Vector a, Vector b) {
    AddHalf<0>(sum, a, b);
    return sum;
  }
  static Vector AddHigh(Vector sum, Vector a, Vector b) {
    AddHalf<kDigitBits>(sum, a, b);
    return sum;
  }
};

}  // namespace

const cpu::LaneMultiplier kIfmaLanesTwin = cpu::LaneArithmetic<IfmaTwin>::Multiplier(4);
const cpu::LaneMultiplier kIfmaSingleTwin = cpu::SpreadArithmetic<IfmaTwin>::Multiplier(5);

}  // namespace rnsign::testing
