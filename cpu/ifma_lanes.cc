// Eight lanes of 52-bit digits, whose products VPMADD52 makes in halves. Compiled for AVX-512 IFMA;
// tests/support/ifma_twin.cc is its portable twin.
#include <immintrin.h>

#include "cpu/lane_arithmetic.h"
#include "cpu/spread_arithmetic.h"

namespace rnsign::cpu {
namespace {

struct Ifma {
  using Vector [[gnu::vector_size(64), gnu::may_alias]] = uint64_t;
  // Each 512 bits then fill two blocks.
  static constexpr size_t kDigitBits = 52;
  static constexpr size_t kTile = 5;
  static constexpr size_t kNarrowWindowDigits = 40;
  static constexpr bool kSplitsProducts = true;

  static Vector AddLow(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_madd52lo_epu64(__m512i(sum), __m512i(a), __m512i(b)));
  }
  static Vector AddHigh(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_madd52hi_epu64(__m512i(sum), __m512i(a), __m512i(b)));
  }

  static Vector RepeatPair(const uint64_t* words) {
    return Vector(_mm512_broadcast_i32x4(_mm_load_si128(reinterpret_cast<const __m128i*>(words))));
  }
  template <int kFirst>
  static Vector Straddle(Vector low, Vector high) {
    return Vector(_mm512_alignr_epi64(__m512i(high), __m512i(low), kFirst));
  }
  static uint32_t Overflows(Vector x) {
    return _mm512_test_epi64_mask(__m512i(x), _mm512_set1_epi64(int64_t{1} << kDigitBits));
  }
};

}  // namespace

constinit const LaneMethod kIfmaLanes = LaneArithmetic<Ifma>::Method();
constinit const LaneMethod kIfmaSingle = SpreadMethod<Ifma>();

}  // namespace rnsign::cpu
