// The models of GPU, with the limits in the CUDA Programming Guide's table of compute capabilities.
#pragma once

#include <cstddef>
#include <string_view>

namespace ptxrun {

inline constexpr int kProcessorRegisters = 65536;
inline constexpr int kMaxBlockThreads = 1024;
inline constexpr int kDefaultSharedBytes = 48 * 1024;

struct Card {
  // Ends the process if there is no such card.
  static const Card& Named(std::string_view name);

  // How many blocks a multiprocessor runs at once. `shared_bytes` includes the static ones.
  int ResidentBlocks(int threads, int thread_registers, int shared_bytes) const;

  std::string_view name;
  int capability;  // 90 for sm_90.
  int processor_threads, processor_blocks;
  int processor_shared_bytes, block_shared_bytes;
  size_t memory_bytes;
};

}  // namespace ptxrun
