// One GPU with its context. Work is queued, and runs only when the host waits for it, so a missing
// wait gives wrong results.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <list>
#include <set>

#include "tests/ptxrun/interpreter/block.h"
#include "tests/ptxrun/runtime/card.h"
#include "tests/ptxrun/runtime/code.h"
#include "tests/ptxrun/runtime/settings.h"
#include "tests/ptxrun/runtime/trace.h"

struct CUstream_st {
  uint64_t id = 0;       // 0 for the default stream.
  bool blocking = true;  // Ordered with the default stream.
  bool polled = false;   // It has answered "not ready" since it was last given work.
};

namespace ptxrun {

struct Function {
  Kernel kernel;
  int registers;
  size_t max_dynamic_shared_bytes;
};

class Gpu {
 public:
  Gpu(int ordinal, const Settings& settings, GlobalMemory& memory, Trace& trace);

  int ordinal() const { return ordinal_; }
  const Card& card() const { return card_; }
  int processors() const { return settings_.processors; }
  int ptx_version() const { return code_.version; }
  // Once a kernel has faulted, the context gives this error for ever.
  cudaError_t fault() const { return fault_; }

  // Counts an operation, and tells if the settings want it to fail.
  bool ShouldFail(Operation operation);
  void Note(std::string_view call, std::initializer_list<Trace::Field> fields) const {
    trace_.Write(call, ordinal_, fields);
  }

  // Gives null if the card has no code for it.
  Function* Load(const std::string& name);
  int ResidentBlocks(const Function& function, int threads, size_t dynamic_shared_bytes) const;
  cudaError_t Launch(Function& function, dim3 grid, dim3 block, void** arguments,
                     size_t dynamic_shared_bytes, cudaStream_t stream);

  cudaStream_t NewStream(bool blocking);
  // Null is the default stream, which every GPU has.
  bool Owns(cudaStream_t stream) const { return !stream || live_streams_.contains(stream); }
  static uint64_t Id(cudaStream_t stream) { return stream ? stream->id : 0; }
  void DeleteStream(cudaStream_t stream) { live_streams_.erase(stream); }

  // Gives the work's number. Later work has a higher one.
  uint64_t Enqueue(cudaStream_t stream, std::function<void()> work);
  cudaError_t Query(cudaStream_t stream);
  // Runs a stream's work up to number `last`, with whatever that work waits for.
  cudaError_t Finish(cudaStream_t stream, uint64_t last = UINT64_MAX);
  cudaError_t FinishAll();

  void ReportCounts() const;

 private:
  struct Work {
    uint64_t number;
    cudaStream_t stream;
    std::function<void()> run;
  };
  struct LoadedModule {
    explicit LoadedModule(const std::string& path) : module(path) {}
    Module module;
    Addresses addresses;
  };

  void LoadModules();
  cudaError_t RunQueued(const std::function<bool(const Work&)>& chosen);

  int ordinal_;
  const Settings& settings_;
  const Card& card_;
  Code code_;
  GlobalMemory& memory_;
  Trace& trace_;
  cudaError_t fault_ = cudaSuccess;
  std::map<Operation, uint64_t> operations_;
  std::list<LoadedModule> modules_;
  std::map<std::string, Function> functions_;
  // A deleted stream stays here, as its work still runs. The first is the default stream.
  std::list<CUstream_st> streams_ = {CUstream_st{}};
  std::set<cudaStream_t> live_streams_;
  std::list<Work> queue_;
  uint64_t enqueued_ = 0;
};

}  // namespace ptxrun
