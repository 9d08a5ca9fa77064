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

// Hears what the engines do, on their threads. It must not block.
class Observer {
 public:
  virtual ~Observer() = default;

  // Signing of a call has begun.
  virtual void OnStart(bool urgent, Seconds waited) = 0;
  // An engine has been given that many signatures at once.
  virtual void OnTurn(const std::string& engine, size_t rows) = 0;
  virtual void OnSigned(const std::string& engine, const std::string& key, size_t count) = 0;
};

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

  // If false, `AddKey` returns sooner: the GPU is started, and the engines are timed, in the
  // background and only once there is enough work to pay for it.
  bool measure_at_load = true;

  std::shared_ptr<Observer> observer;  // May be null.

  bool operator==(const SignerOptions&) const = default;
};

inline std::string EngineLabel(const std::string& name, std::optional<int> gpu) {
  return gpu ? name + " on GPU " + std::to_string(*gpu) : name;
}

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
  std::optional<int> gpu;  // Each GPU has engines of its own.

  std::string Label() const { return EngineLabel(name, gpu); }
};

}  // namespace rnsign
