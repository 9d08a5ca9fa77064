#include "tests/support/ifma_twin.h"

#include "cpu/lane_arithmetic.h"
#include "cpu/spread_arithmetic.h"

namespace rnsign::testing {
namespace {

struct IfmaTwin {
  using Vector [[gnu::vector_size(64), gnu::may_alias]] = uint64_t;
  static constexpr size_t kDigitBits = 52;
  static constexpr size_t kTile = 5;
  static constexpr size_t kNarrowWindowDigits = 40;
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

  static Vector RepeatPair(const uint64_t* words) {
    const uint64_t a = words[0], b = words[1];
    return Vector{a, b, a, b, a, b, a, b};
  }
  template <size_t kFirst>
  [[gnu::noinline]] static Vector Straddle(const Vector& low, const Vector& high) {
    Vector x;
    for (size_t i = 0; i < 8; ++i) x[i] = kFirst + i < 8 ? low[kFirst + i] : high[kFirst + i - 8];
    return x;
  }
  [[gnu::noinline]] static uint32_t Overflows(const Vector& x) {
    uint64_t bits = 0;
    for (size_t i = 0; i < 8; ++i) bits |= (x[i] >> kDigitBits & 1) << i;
    return static_cast<uint32_t>(bits);
  }
};

}  // namespace

const cpu::LaneMethod kIfmaLanesTwin = cpu::LaneArithmetic<IfmaTwin>::Method();
const cpu::LaneMethod kIfmaSingleTwin = cpu::SpreadMethod<IfmaTwin>();

}  // namespace rnsign::testing
