// A GPU engine, as the code that launches it sees it: kernels, their shapes and their tables.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/keys/private_key.h"
#include "core/secret.h"
#include "cuda/device.h"

namespace rnsign::cuda {

// The method in one shape, at one key size.
struct Program {
  std::string_view shape;  // Empty if the method has only one.
  KeySize size;
  std::optional<Kernel> fold;  // Where an input is too long for the power kernel.
  Kernel power, finish, check;
  uint32_t operand_words;
  uint32_t channels;
  uint32_t powers_per_block;  // A row takes one for each prime.
  uint32_t rows_per_check_block;
  uint32_t key_group;  // The rows of a key must come in multiples of this.
  // A key's image is secret from `secret_at` up to `check_tables_at`. See `Launch`.
  uint32_t secret_at, primes_at, fold_tables_at, check_tables_at, image_bytes;
  uint32_t check_constants_at;
  SecretBytes (*constants)();  // The same function at all the sizes of one power kernel.
  SecretBytes (*key_image)(const PrivateKey& key);
};

struct Method {
  std::string_view name;
  // For each size, the best first. A device takes the first that fits it.
  std::vector<Program> programs;
  bool for_latency = false;
};

// These are the lists of method_list.h, compiled by nvcc.
std::vector<Method> DeviceMethods();
std::vector<Program> AlternativeTensorPrograms();

// `DeviceMethods`, with each named shape as the only one of the key sizes that it serves.
// Needs: `CheckTensorShapes` passes.
std::vector<Method> DeviceMethodsIn(const std::vector<std::string>& shapes);

}  // namespace rnsign::cuda
