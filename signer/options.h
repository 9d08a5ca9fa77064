// How a signer is set up, and what it reports of its engines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rnsign {

// A call of at most this many items is a small batch.
inline constexpr size_t kSmallBatchItems = 32;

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
};

inline std::string EngineLabel(const std::string& name, std::optional<int> gpu) {
  return gpu ? name + " on GPU " + std::to_string(*gpu) : name;
}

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
