// The buffer that the self-test's kernels work on, with one word for each thread.
#pragma once

#include "tests/ptxrun/selftest/cases.h"

namespace ptxrun::selftest {

inline constexpr uint32_t kThreads = 64;
inline constexpr size_t kWordsBytes = kThreads * sizeof(uint64_t);

using Kernel = void (*)(uint64_t*);

inline uint64_t* NewWords(uint32_t threads = kThreads) {
  uint64_t* words = nullptr;
  CHECK(cudaMalloc(&words, threads * sizeof *words) == cudaSuccess);
  return words;
}

}  // namespace ptxrun::selftest
