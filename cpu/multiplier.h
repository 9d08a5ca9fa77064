// The ways to do a Montgomery multiplication on limbs.
#pragma once

#include "cpu/limbs.h"

namespace rnsign::cpu {

// An odd modulus m, below R = 2^(64 size).
struct ModulusView {
  const Limb* limbs;
  size_t size;
  Limb negated_inverse;  // -1 / m mod 2^64
};

// Both functions give r = ab / R mod m, where r may be a or b.
// Needs:  any a, b < R; `size` is a multiple of `limb_multiple`.
// Gives:  r < R, and r < 2m if a or b is below m. The sum (ab + qm) / R is below R + m, so it is
//         enough to subtract m, under a mask, when it overflows.
// Secret: a, b, r and m. Only `size` affects branches or addresses.
struct Multiplier {
  size_t limb_multiple;
  void (*multiply)(Limb* r, const Limb* a, const Limb* b, const ModulusView& m);
  void (*square)(Limb* r, const Limb* a, const ModulusView& m);
};

// Plain C++: Comba's columns with delayed carries.
extern const Multiplier kCombaMultiplier;

#ifdef __x86_64__
// MULX, ADCX and ADOX blocks under Karatsuba.
extern const Multiplier kMulxMultiplier;
#endif

}  // namespace rnsign::cpu
