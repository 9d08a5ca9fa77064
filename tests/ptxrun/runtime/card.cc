#include "tests/ptxrun/runtime/card.h"

#include <algorithm>
#include <array>

#include "tests/ptxrun/interpreter/report.h"

namespace ptxrun {
namespace {

constexpr int kKiB = 1 << 10;
constexpr size_t kGiB = size_t{1} << 30;

constexpr std::array kCards = {
    Card{"T4", 75, 1024, 16, 64 * kKiB, 64 * kKiB, 16 * kGiB},
    Card{"A100", 80, 2048, 32, 164 * kKiB, 163 * kKiB, 40 * kGiB},
    Card{"L4", 89, 1536, 24, 100 * kKiB, 99 * kKiB, 24 * kGiB},
    Card{"H100", 90, 2048, 32, 228 * kKiB, 227 * kKiB, 80 * kGiB},
    Card{"B200", 100, 2048, 32, 228 * kKiB, 227 * kKiB, 180 * kGiB},
};

}  // namespace

const Card& Card::Named(std::string_view name) {
  std::string names;
  for (const Card& card : kCards) {
    if (card.name == name) return card;
    names += Cat(card.name, ", ");
  }
  Unsupported(Cat("card '", name, "': choose ", names, "or none"));
}

int Card::ResidentBlocks(int threads, int thread_registers, int shared_bytes) const {
  const auto round_up = [](int value, int unit) {
    return std::max(1, (value + unit - 1) / unit) * unit;
  };
  const int warps = round_up(threads, 32) / 32;
  // Each of a multiprocessor's four partitions has a quarter of the registers.
  const int warps_by_registers = kProcessorRegisters / 4 / round_up(32 * thread_registers, 256) * 4;
  const int reserved = processor_shared_bytes - block_shared_bytes;
  return std::min({processor_blocks, processor_threads / 32 / warps, warps_by_registers / warps,
                   processor_shared_bytes / round_up(shared_bytes + reserved, 128)});
}

}  // namespace ptxrun
