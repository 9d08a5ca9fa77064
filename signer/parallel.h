// A loop on several threads, for work that is too rare to keep threads for.
#pragma once

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

#include "core/secret.h"

namespace rnsign {

// Calls `body` for each index below `count`, on this thread and up to `threads` - 1 others, and
// wipes their stacks.
inline void ParallelFor(size_t count, size_t threads, absl::FunctionRef<void(size_t)> body) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) body(i);
    WipeStack();
  };
  std::vector<std::jthread> helpers;
  try {
    for (size_t i = 1; i < std::min(count, threads); ++i) helpers.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
  work();
}

}  // namespace rnsign
