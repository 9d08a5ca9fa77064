#include "cpu/table_pass.h"

#include "cpu/cpu_features.h"
#include "cpu/limbs.h"

namespace rnsign::cpu {
namespace {

// The compiler's own vectors, which it maps to whatever the target has.
using Vector16 [[gnu::vector_size(16), gnu::may_alias]] = uint32_t;
using Vector32 [[gnu::vector_size(32), gnu::may_alias]] = uint32_t;

// Selects kLimbs limbs of the entry, gathering them in registers.
template <class Vector, size_t kLimbs>
[[gnu::always_inline]] inline void SelectPart(Limb* out, const Limb* table, uint32_t entries,
                                              size_t limbs, uint32_t index) {
  constexpr size_t kVectors = kLimbs * sizeof(Limb) / sizeof(Vector);
  // Built from opaque words, so that the compiler cannot reduce the comparison to a scalar one.
  Vector distance = (Vector{} + index) ^ Vector { ValueBarrier(0U), ValueBarrier(0U) };
  Vector found[kVectors] = {};
  for (uint32_t i = 0; i < entries; ++i, table += limbs, distance -= 1) {
    const auto mask = reinterpret_cast<Vector>(distance == 0);
    for (size_t v = 0; v < kVectors; ++v)
      found[v] |= reinterpret_cast<const Vector*>(table)[v] & mask;
  }
  for (size_t v = 0; v < kVectors; ++v) reinterpret_cast<Vector*>(out)[v] = found[v];
}

template <class Vector>
[[gnu::always_inline]] inline void SelectWith(Limb* out, const Limb* table, uint32_t entries,
                                              size_t limbs, uint32_t index) {
  size_t at = 0;
  for (; at + 16 <= limbs; at += 16)
    SelectPart<Vector, 16>(out + at, table + at, entries, limbs, index);
  if (at < limbs) SelectPart<Vector, 8>(out + at, table + at, entries, limbs, index);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void SelectWithAvx2(Limb* out, const Limb* table, uint32_t entries,
                                            size_t limbs, uint32_t index) {
  SelectWith<Vector32>(out, table, entries, limbs, index);
}
#endif

}  // namespace

void SelectEntry(Limb* out, const Limb* table, uint32_t entries, size_t limbs, uint32_t index) {
#ifdef __x86_64__
  if (HostFeatures().avx2) {
    SelectWithAvx2(out, table, entries, limbs, index);
    return;
  }
#endif
  SelectWith<Vector16>(out, table, entries, limbs, index);
}

}  // namespace rnsign::cpu
