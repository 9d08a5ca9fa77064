// A GPU engine, as the code that launches it sees it: kernels, their shapes and their tables.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "core/private_key.h"
#include "core/secret.h"
#include "cuda/device.h"

namespace rnsign::cuda {

// The method in one shape, at one key size.
struct Program {
  Kernel power, finish, check;
  uint32_t channels;
  uint32_t powers_per_block;  // A row takes two.
  uint32_t key_group;         // The rows of a key must come in multiples of this.
  size_t public_bytes;        // Of a key image.
  SecretBytes (*constants)();
  SecretBytes (*key_image)(const PrivateKey& key);
};

struct Method {
  std::string_view name;
  // For each size, the best first. A device takes the first that fits it.
  std::array<std::vector<Program>, kRegularKeySizes.size()> programs;
  bool for_latency = false;
};

// The methods of method_list.h, compiled by nvcc.
std::vector<Method> DeviceMethods();

}  // namespace rnsign::cuda
