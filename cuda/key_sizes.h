// The key sizes that the GPU engines take, and whose kernels each of them runs on. Kernels are
// compiled for the sizes with two primes alone. A key with more borrows from two of those.
#pragma once

#include <algorithm>
#include <array>

#include "core/key_size.h"
#include "core/status.h"

namespace rnsign::cuda {

inline constexpr std::array kGpuKeySizes = {KeySize::k1024,   KeySize::k2048,   KeySize::k3072,
                                            KeySize::k4096,   KeySize::k2048x3, KeySize::k3072x3,
                                            KeySize::k4096x3, KeySize::k4096x4};

inline absl::Status RequireGpuSize(KeySize size) {
  if (std::ranges::count(kGpuKeySizes, size) > 0) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "it takes only keys of up to 4096 bits, with two, three or four primes of about equal "
      "length");
}

// The size whose power kernels have room for the primes. Needs: one of `kGpuKeySizes`.
constexpr KeySize PowerSizeOf(KeySize size) {
  return *std::ranges::lower_bound(kCommonKeySizes, PrimeBits(size), {}, PrimeBits);
}

// The size whose other kernels have room for the modulus. Needs: one of `kGpuKeySizes`.
constexpr KeySize ModulusSizeOf(KeySize size) {
  return *std::ranges::lower_bound(kCommonKeySizes, ModulusBits(size), {}, ModulusBits);
}

}  // namespace rnsign::cuda
