// What this CPU can do.
#pragma once

namespace rnsign::cpu {

struct Features {
  bool avx2 = false;
  bool adx = false;   // With BMI2's MULX.
  bool ifma = false;  // AVX-512 IFMA.
};

// Read once, from the CPU itself.
inline const Features& HostFeatures() {
#ifdef __x86_64__
  static const Features features = {
      .avx2 = __builtin_cpu_supports("avx2") != 0,
      .adx = __builtin_cpu_supports("adx") != 0 && __builtin_cpu_supports("bmi2") != 0,
      .ifma = __builtin_cpu_supports("avx512f") != 0 && __builtin_cpu_supports("avx512ifma") != 0};
#else
  static const Features features;
#endif
  return features;
}

}  // namespace rnsign::cpu
