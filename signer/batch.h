// What is asked of a signer, in process or through a server, and what comes back.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/cord.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "core/algorithm.h"
#include "core/bytes.h"
#include "signer/key_info.h"

namespace rnsign {

// So that a reply fits the 4 MiB that a gRPC client accepts by default.
constexpr size_t MaxBatchItems(size_t modulus_bits) { return modulus_bits <= 4096 ? 4096 : 2048; }

enum class Priority : uint8_t { kBulk, kLatency };

struct SignOptions {
  std::string key;
  uint32_t key_version = 0;  // 0 means the active version.
  Algorithm algorithm = Algorithm::kRs256;
  Priority priority = Priority::kBulk;
  // If it is not empty, a `Client` gives out no signature of any other key. A `Signer` ignores it.
  std::string key_fingerprint;
};

// Names the payload of a status, and the gRPC trailer, in which a refusal says when another try is
// worthwhile.
inline constexpr std::string_view kRetryHint = "grpc-retry-pushback-ms";

inline absl::Status WithRetryHint(absl::Status refusal, std::chrono::milliseconds delay) {
  refusal.SetPayload(kRetryHint, absl::Cord(std::to_string(delay.count())));
  return refusal;
}

inline std::optional<std::chrono::milliseconds> RetryHint(const absl::Status& status) {
  uint32_t delay = 0;
  if (!absl::SimpleAtoi(std::string(status.GetPayload(kRetryHint).value_or(absl::Cord())), &delay))
    return std::nullopt;
  return std::chrono::milliseconds(delay);
}

struct ItemError {
  size_t index;
  absl::Status status;
};

// How many of a batch's signatures one engine made.
struct EngineCount {
  std::string engine;
  std::optional<int> gpu;  // Empty for the CPU.
  size_t count = 0;
};

struct SignedBatch {
  size_t size() const { return signature_bytes == 0 ? 0 : signatures.size() / signature_bytes; }
  // All zeros for an item in `errors`.
  ByteView signature(size_t index) const {
    return ByteView(signatures).subspan(index * signature_bytes, signature_bytes);
  }
  // The item's signature, or its error.
  absl::StatusOr<ByteView> Item(size_t index) const {
    const auto error = std::ranges::lower_bound(errors, index, {}, &ItemError::index);
    if (error != errors.end() && error->index == index) return error->status;
    return signature(index);
  }

  uint32_t key_version = 0;
  size_t signature_bytes = 0;
  std::vector<uint8_t> signatures;     // Back to back, in the order of the items.
  std::vector<ItemError> errors;       // By ascending index.
  std::string key_fingerprint;         // As in `PublicKeyInfo`.
  std::vector<EngineCount> signed_by;  // Empty in a batch that came from a server.
};

}  // namespace rnsign
