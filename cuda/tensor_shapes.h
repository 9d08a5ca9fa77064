// The shapes that gpu-tensor's kernels are compiled in.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/key_size.h"
#include "core/status.h"

namespace rnsign::cuda {

enum class TensorUnit : uint8_t {
  kMma,    // mma.sync, from sm_80 on
  kWgmma,  // wgmma, on sm_90a alone
};

// How much a block keeps in shared memory. What does not go there is read through the cache.
enum class Residence : uint8_t {
  kMatrices,
  kChannelsToo,
  kWindowTableToo,  // As much of it as fits in `kMostSharedBytes`.
};

// What an H100 or a B200 gives a block.
inline constexpr uint32_t kMostSharedBytes = 227 * 1024;

enum class CheckUnit : uint8_t { kMultiplier, kTensorCores };

// An alternative runs only if it is named. Counting instructions cannot rank it against the
// default.
enum class ShapeRole : uint8_t { kDefault, kAlternative };

struct TensorShape {
  std::string_view name;
  ShapeRole role;
  KeySize size;  // It serves every size whose `PowerSizeOf` this is.
  TensorUnit unit;
  Residence residence;
  uint32_t threads;
  uint32_t window_bits;
  CheckUnit check;
  std::string_view description;
};

// Unless a shape is named, a GPU takes the first default of a size that fits it. The matrices alone
// just fit the 99 KiB of an L4 at RSA-3072, and the 163 KiB of an A100 at RSA-4096. Above RSA-2048,
// no GPU has room for the matrices of a check.
inline constexpr auto kTensorShapes = [] {
  using enum CheckUnit;
  using enum KeySize;
  using enum Residence;
  using enum ShapeRole;
  using enum TensorUnit;
  // clang-format off
  return std::to_array<TensorShape>({
    {"1024-wgmma",             kDefault,     k1024, kWgmma, kWindowTableToo, 384, 2, kTensorCores, "wgmma"},
    {"1024-mma",               kDefault,     k1024, kMma,   kWindowTableToo, 384, 2, kMultiplier,  "mma.sync"},
    {"1024-mma-local",         kDefault,     k1024, kMma,   kChannelsToo,    384, 2, kMultiplier,  "mma.sync, table in local memory"},

    {"2048-wgmma",             kDefault,     k2048, kWgmma, kWindowTableToo, 384, 2, kTensorCores, "wgmma"},
    {"2048-mma",               kDefault,     k2048, kMma,   kWindowTableToo, 384, 2, kMultiplier,  "mma.sync"},
    {"2048-mma-local",         kDefault,     k2048, kMma,   kChannelsToo,    384, 2, kMultiplier,  "mma.sync, table in local memory"},
    {"2048-wgmma-window3",     kAlternative, k2048, kWgmma, kWindowTableToo, 256, 3, kTensorCores, "wgmma, 3-bit window, 256 threads"},
    {"2048-wgmma-plain-check", kAlternative, k2048, kWgmma, kWindowTableToo, 384, 2, kMultiplier,  "wgmma, check without tensor cores"},
    {"2048-mma-256",           kAlternative, k2048, kMma,   kWindowTableToo, 256, 2, kMultiplier,  "mma.sync, 256 threads"},

    {"3072-wgmma",             kDefault,     k3072, kWgmma, kWindowTableToo, 256, 2, kMultiplier,  "wgmma"},
    {"3072-mma-local",         kDefault,     k3072, kMma,   kMatrices,       256, 2, kMultiplier,  "mma.sync, table in local memory"},
    {"3072-wgmma-local",       kAlternative, k3072, kWgmma, kChannelsToo,    256, 2, kMultiplier,  "wgmma, table in local memory"},
    {"3072-wgmma-384",         kAlternative, k3072, kWgmma, kWindowTableToo, 384, 2, kMultiplier,  "wgmma, 384 threads"},

    {"4096-wgmma",             kDefault,     k4096, kWgmma, kWindowTableToo, 256, 2, kMultiplier,  "wgmma"},
    {"4096-mma-local",         kDefault,     k4096, kMma,   kMatrices,       256, 2, kMultiplier,  "mma.sync, table in local memory"},
    {"4096-wgmma-local",       kAlternative, k4096, kWgmma, kChannelsToo,    256, 2, kMultiplier,  "wgmma, table in local memory"},
  });
  // clang-format on
}();

inline std::span<const TensorShape> TensorShapes() { return kTensorShapes; }

// Fails unless each is the name of a shape, and no two are for one key size.
absl::Status CheckTensorShapes(const std::vector<std::string>& names);

}  // namespace rnsign::cuda
