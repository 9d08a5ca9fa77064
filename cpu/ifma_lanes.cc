// Eight lanes of 52-bit digits, whose products VPMADD52 makes in halves. Compiled for AVX-512 IFMA;
// tests/support/ifma_twin.cc is its portable twin.
#include <immintrin.h>

#include "cpu/lane_arithmetic.h"
#include "cpu/spread_arithmetic.h"

namespace rnsign::cpu {
namespace {

struct Ifma {
  using Vector [[gnu::vector_size(64), gnu::may_alias]] = uint64_t;
  // Every size is then a whole number of blocks, 10 digits for each 512 bits.
  static constexpr size_t kDigitBits = 52;
  static constexpr size_t kTile = 5;
  static constexpr bool kSplitsProducts = true;

  static Vector AddLow(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_madd52lo_epu64(__m512i(sum), __m512i(a), __m512i(b)));
  }
  static Vector AddHigh(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_madd52hi_epu64(__m512i(sum), __m512i(a), __m512i(b)));
  }
};

}  // namespace

// Sixteen entries of eight lanes are as many as stay in the first-level cache.
constinit const LaneMultiplier kIfmaLanes = LaneArithmetic<Ifma>::Multiplier(/*window_bits=*/4);
constinit const LaneMultiplier kIfmaSingle = SpreadArithmetic<Ifma>::Multiplier(/*window_bits=*/5);

}  // namespace rnsign::cpu
