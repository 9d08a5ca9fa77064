// How a signer is set up, and what it reports of its engines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "signer/clock.h"

namespace rnsign {

// A call of at most this many items is a small batch.
inline constexpr size_t kSmallBatchItems = 32;

inline std::string EngineLabel(const std::string& name, std::optional<int> gpu) {
  return gpu ? name + " on GPU " + std::to_string(*gpu) : name;
}

// Hears what the engines do, on their threads. It must not block.
class Observer {
 public:
  virtual ~Observer() = default;

  // Signing of a call has begun.
  virtual void OnStart(bool urgent, Seconds waited) = 0;
  // An engine has been given that many signatures at once. `gpu` is empty for the CPU.
  virtual void OnEngineTurn(const std::string& engine, std::optional<int> gpu, size_t rows) {
    OnTurn(EngineLabel(engine, gpu), rows);
  }
  // The call may still fail. `SignedBatch::signed_by` counts only what a caller is given.
  virtual void OnEngineSigned(const std::string& engine, std::optional<int> gpu,
                              const std::string& key, size_t count) {
    OnSigned(EngineLabel(engine, gpu), key, count);
  }

  // The same two, with one label such as "gpu-tensor on GPU 0". Override either pair.
  virtual void OnTurn(const std::string& /*engine*/, size_t /*rows*/) {}
  virtual void OnSigned(const std::string& /*engine*/, const std::string& /*key*/,
                        size_t /*count*/) {}
};

// New members go last, as callers may initialise these by position.
struct SignerOptions {
  // "auto" picks by measured cost. A name picks that engine for all work, with no fallback.
  std::string engine = "auto";
  // These do the same for urgent calls, or for small batches, alone. Empty means as `engine`.
  std::string latency_engine;
  std::string small_batch_engine;

  size_t threads = 0;          // For the CPU engines; 0 means one per core.
  size_t max_queue = 131'072;  // Signatures.

  // CUDA device numbers. By default all GPUs are used, and with an empty list none.
  std::optional<std::vector<int>> gpus;

  // If false, `AddKey` returns sooner: the engines are timed, and the GPU is started, in the
  // background and each only once there is enough work to pay for it.
  bool measure_at_load = true;

  std::shared_ptr<Observer> observer;  // May be null.

  // Kernel shapes for gpu-tensor, at most one for each key size. Other sizes get the first shape
  // that fits the GPU. A shape that cannot be used is an error.
  std::vector<std::string> tensor_shapes;

  bool operator==(const SignerOptions&) const = default;
};

// The signatures that have been accepted and not yet answered.
struct QueueDepth {
  size_t bulk = 0;
  size_t urgent = 0;
};

struct EngineReport {
  std::string name;
  bool available = false;
  std::string reason;  // Why it is not.
  uint64_t signatures = 0;
  uint64_t failed_checks = 0;
  std::optional<int> gpu;      // Each GPU has engines of its own.
  bool needs_restart = false;  // Its GPU has failed in a way that lasts until the process ends.

  std::string Label() const { return EngineLabel(name, gpu); }
};

}  // namespace rnsign
