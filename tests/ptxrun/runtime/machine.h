// The state behind the CUDA runtime's functions.
#pragma once

#include <deque>
#include <mutex>

#include "tests/ptxrun/runtime/gpu.h"

namespace ptxrun {

struct Machine {
  Machine();
  static Machine& Get();

  // Returns once the driver has started, which the settings may make slow.
  void AwaitStart();

  const Settings settings = Settings::FromEnvironment();
  std::once_flag started;
  std::mutex mutex;  // Guards all that follows, and is held while kernels run.
  Trace trace{settings.trace};
  GlobalMemory memory;
  std::deque<Gpu> gpus;
  std::map<const void*, std::string> kernel_names;  // By the address of the host's stub.
};

// CUDA keeps these for each thread of the host, whichever GPU it is using.
inline thread_local int current_gpu = 0;
inline thread_local cudaError_t last_error = cudaSuccess;

// Runs `body(machine)` as a runtime call. An error stays in `last_error` until it is fetched.
template <class Body>
cudaError_t Call(const Body& body) {
  Machine& machine = Machine::Get();
  machine.AwaitStart();
  const std::scoped_lock lock(machine.mutex);
  const cudaError_t error = machine.gpus.empty() ? cudaErrorNoDevice : body(machine);
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
  return error;
}

// Runs `body(gpu)` as a call about any GPU that does not need its context.
template <class Body>
cudaError_t CallAbout(int ordinal, const Body& body) {
  return Call([&](Machine& machine) {
    if (ordinal < 0 || ordinal >= std::ssize(machine.gpus)) return cudaErrorInvalidDevice;
    body(machine.gpus[ordinal]);
    return cudaSuccess;
  });
}

// Runs `body(gpu)` as a call that needs the current GPU's context, and perhaps one of its streams.
template <class Body>
cudaError_t CallOnGpu(const Body& body, cudaStream_t stream = nullptr) {
  return Call([&](Machine& machine) -> cudaError_t {
    Gpu& gpu = machine.gpus[current_gpu];
    if (gpu.fault() != cudaSuccess) return gpu.fault();
    return gpu.Owns(stream) ? body(gpu) : cudaErrorInvalidResourceHandle;
  });
}

}  // namespace ptxrun
