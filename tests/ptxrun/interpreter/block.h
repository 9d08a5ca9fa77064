// Runs one block of a launch: each warp in turn, as far as its next barrier.
#pragma once

#include <optional>

#include "tests/ptxrun/interpreter/shared_memory.h"
#include "tests/ptxrun/interpreter/warp.h"

namespace ptxrun {

struct Launch {
  Kernel* kernel;
  GlobalMemory* memory;
  int gpu;
  Dim grid_size, block_size;
  size_t dynamic_shared_bytes;
  std::vector<std::byte> parameters;
};

// Runs the blocks one after another. Throws a Fault, whose message says where it happened.
void Run(Launch& launch);

class Block {
 public:
  static constexpr uint32_t kBarriers = 16;

  Block(Launch& launch, const Dim& index);
  void Run();

  Launch& launch() { return launch_; }
  SharedMemory& shared() { return shared_; }
  uint32_t threads() const { return threads_; }

  // With no count of `threads`, the whole block must arrive by the same instruction.
  void Arrive(Warp& warp, uint32_t id, std::optional<uint32_t> threads, bool wait);
  // Tells if the present instruction has yet to be reported for reading unwritten memory.
  bool FirstUnwrittenRead();
  void ReportUnwrittenRead(uint32_t thread, const std::string& what);

 private:
  struct Barrier {
    const Instruction* first = nullptr;
    std::optional<uint32_t> threads;
    uint32_t arrived = 0;
    std::vector<Warp*> waiting;
    SharedMemory::View view;
  };

  void AddWarp(uint32_t index);
  void RunWarp(Warp& warp);
  bool Step(Warp& warp, Warp::Path& path);
  void CheckWarpgroups() const;
  void CheckNobodyWaits();

  Launch& launch_;
  Kernel& kernel_;
  Dim index_;
  uint32_t threads_;
  SharedMemory shared_;
  std::vector<Warp> warps_;
  std::array<Barrier, kBarriers> barriers_;
  const Instruction* current_;
  std::vector<bool> reported_;  // For each instruction.
};

}  // namespace ptxrun
