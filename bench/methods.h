// The arithmetic that `rnsign-bench arithmetic` times, each method on operands of its own.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "core/key_size.h"

namespace rnsign::bench {

inline constexpr size_t kOperationCount = 5;

struct Method {
  std::string name;
  size_t numbers = 1;  // How many one operation works on.
  // Product, square, reduction, modular product and modular square. Empty where a method has no
  // such step of its own.
  std::array<std::function<void()>, kOperationCount> operations;
  // Compares the operations with GMP.
  std::function<bool()> is_right;
};

// Those that this CPU can run, modulo a prime of `TestKey(size)`.
std::vector<Method> ListMethods(KeySize size);

}  // namespace rnsign::bench
