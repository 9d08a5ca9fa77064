// An engine performs the RSA private operation on padded inputs, and checks each result.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/bytes.h"
#include "core/keys/private_key.h"
#include "core/status.h"
#include "core/verdict.h"

namespace rnsign {

// What one engine has precomputed for one key.
class KeyTables {
 public:
  virtual ~KeyTables() = default;

  // The memory that is derived from the private key, so that faults in it can be simulated.
  virtual std::vector<std::span<std::byte>> SecretRegions() = 0;
};

// A run of signatures under one key. Inputs and signatures are big-endian, back to back, and as
// long as the modulus. Inputs are below the modulus.
struct Task {
  const KeyTables* key;
  ByteView inputs;
  MutableByteView signatures;
  std::span<Verdict> verdicts;  // One per signature, arriving as kFailed.
};

// A second core that an engine may borrow.
class Partner {
 public:
  virtual ~Partner() = default;

  // Returns when both have run, side by side if possible.
  virtual void RunBoth(absl::FunctionRef<void()> first, absl::FunctionRef<void()> second) = 0;
};

// Decides whether the thread that it belongs to should stand still for a while.
class PauseHandler {
 public:
  virtual ~PauseHandler() = default;
  virtual void AtPausePoint() = 0;
};
inline thread_local PauseHandler* pause_handler = nullptr;

// A CPU engine calls this at least every 100 microseconds while it exponentiates, so that urgent
// calls need not wait for it. Needs: no lock is held, and no secret decides whether it is called.
inline void PausePoint() {
  if (pause_handler != nullptr) pause_handler->AtPausePoint();
}

struct Capacity {
  // The signatures that the engine works on at once. Fewer leave part of it idle.
  size_t wave = 1;
  // The signatures of a key take up room in multiples of this.
  size_t key_group = 1;
  // Whether a `Partner` halves the time of a lone signature.
  bool uses_partner = false;
  // The name of the kernels' shape, for an engine that has several.
  std::string_view shape;
};

// Safe to call from many threads.
class Engine {
 public:
  virtual ~Engine() = default;

  // Fails, with the reason, if the engine cannot take keys of this size.
  virtual absl::StatusOr<Capacity> CapacityFor(KeySize size) const = 0;

  // Needs: `CapacityFor` the key's size succeeds.
  virtual std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const = 0;

  // Sets a verdict to kPassed only once s < n and s^e mod n = input have been found from the
  // output bytes and the public key. Any other signature is left as zeros. An error means that the
  // processor itself has failed.
  // Needs: all keys have one `KeySize`, and outlive the call. `partner` may be null.
  virtual absl::Status Sign(std::span<const Task> tasks, Partner* partner) = 0;

  // Whether the processor has failed in a way that lasts until the process ends. Once true, it
  // stays so, and `Sign` fails with the cause.
  virtual bool NeedsRestart() const { return false; }
};

// One of the engines that a processor offers, or the reason why it does not.
struct EngineOffer {
  absl::StatusOr<Capacity> CapacityFor(KeySize size) const {
    return engine.ok() ? (*engine)->CapacityFor(size) : engine.status();
  }

  std::string name;
  absl::StatusOr<std::shared_ptr<Engine>> engine;
  std::optional<int> gpu;  // Its CUDA device number.
};

// For an engine that takes the common sizes alone.
inline absl::Status RequireCommonSize(KeySize size) {
  if (IsCommon(size)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "it takes only keys with two primes of up to 2048 bits each");
}

inline absl::Status RequireRegularSize(KeySize size) {
  if (size != KeySize::kIrregular) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "it takes only keys with up to five primes of about equal length");
}

}  // namespace rnsign
