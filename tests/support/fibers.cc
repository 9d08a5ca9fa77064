#include "tests/support/fibers.h"

#include <boost/context/fiber.hpp>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/secret.h"
#include "cuda/simt.h"

namespace rnsign::testing {
namespace {

using boost::context::fiber;
using cuda::simt::kWarpSize;

enum class Stop : uint8_t { kExchange, kBarrier, kEnd };

struct GpuThread {
  fiber self;
  fiber scheduler;
  Stop stop = Stop::kBarrier;
  uint32_t exchanges = 0;
};

struct GpuBlock {
  uint32_t index = 0;
  uint32_t current = 0;
  std::vector<GpuThread> threads;
  SecretVector<std::byte> shared;  // For its alignment.
  // A lane may post its next value before a slower one has read its last.
  uint32_t posted[2][kWarpSize * 6] = {};
};

thread_local GpuBlock* running = nullptr;

void Yield(Stop stop) {
  GpuThread& thread = running->threads[running->current];
  thread.stop = stop;
  thread.scheduler = std::move(thread.scheduler).resume();
}

// A warp runs alone up to the next barrier, which is the hardest order on code that lacks one.
Stop RunWarp(GpuBlock& block, uint32_t first) {
  do {
    for (block.current = first; block.current < first + kWarpSize; ++block.current) {
      GpuThread& thread = block.threads[block.current];
      thread.self = std::move(thread.self).resume();
      RNSIGN_CHECK(thread.stop == block.threads[first].stop);
    }
  } while (block.threads[first].stop == Stop::kExchange);
  return block.threads[first].stop;
}

void RunBlock(const cuda::Kernel& kernel, uint32_t index, const cuda::Launch& launch) {
  GpuBlock block{.index = index,
                 .threads = std::vector<GpuThread>(kernel.threads),
                 .shared = SecretVector<std::byte>(kernel.shared_bytes, std::byte{0xcd})};
  running = &block;
  for (GpuThread& thread : block.threads) {
    thread.self = fiber(std::allocator_arg, boost::context::fixedsize_stack(fiber_stack_bytes),
                        [&](fiber&& scheduler) {
                          thread.scheduler = std::move(scheduler);
                          kernel.entry(launch);
                          thread.stop = Stop::kEnd;
                          return std::move(thread.scheduler);
                        });
  }
  for (Stop stop = Stop::kBarrier; stop != Stop::kEnd;) {
    stop = RunWarp(block, 0);
    for (uint32_t first = kWarpSize; first < kernel.threads; first += kWarpSize) {
      RNSIGN_CHECK(RunWarp(block, first) == stop);
    }
  }
  running = nullptr;
}

}  // namespace

const void* Exchange(const void* value, size_t bytes) {
  auto& posted = running->posted[running->threads[running->current].exchanges++ % 2];
  RNSIGN_CHECK(bytes * kWarpSize <= sizeof posted);
  std::memcpy(reinterpret_cast<std::byte*>(posted) + running->current % kWarpSize * bytes, value,
              bytes);
  Yield(Stop::kExchange);
  return posted;
}

size_t SharedMemorySize() { return running->shared.size(); }

void RunOnFibers(const cuda::Kernel& kernel, size_t blocks, const cuda::Launch& launch) {
  RNSIGN_CHECK(kernel.threads % kWarpSize == 0);
  for (uint32_t index = 0; index < blocks; ++index) RunBlock(kernel, index, launch);
}

}  // namespace rnsign::testing

namespace rnsign::cuda::simt {

uint32_t Thread() { return testing::running->current; }
uint32_t Block() { return testing::running->index; }
void SyncBlock() { testing::Yield(testing::Stop::kBarrier); }
std::byte* SharedMemory() { return testing::running->shared.data(); }

uint32_t Shuffle(uint32_t value, uint32_t lane) {
  return testing::FromEveryLane(value)[lane % kWarpSize];
}

uint32_t Ballot(bool vote) {
  const uint32_t* posted = testing::FromEveryLane(uint32_t{vote});
  uint32_t votes = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) votes |= posted[lane] << lane;
  return votes;
}

}  // namespace rnsign::cuda::simt
