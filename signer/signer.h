// The in-process signing library.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/private_key.h"
#include "signer/batch.h"
#include "signer/clock.h"
#include "signer/encoder.h"
#include "signer/options.h"

namespace rnsign {

class EnginePool;
class KeyRing;
struct Job;
struct Platform;

// Safe to use from many threads. Concurrent calls are merged into batches.
class Signer {
 public:
  using Callback = std::function<void(absl::StatusOr<SignedBatch>)>;
  // Names a call, for `Cancel`.
  using Ticket = std::weak_ptr<Job>;

  static absl::StatusOr<std::unique_ptr<Signer>> Create(const SignerOptions& options = {});
  static absl::StatusOr<std::unique_ptr<Signer>> Create(const SignerOptions& options,
                                                        Platform platform);
  // Unanswered calls get UNAVAILABLE.
  ~Signer();

  // The key serves once it has signed and verified. The highest version of a name is the active
  // one.
  absl::Status AddKey(std::string name, uint32_t version, PrivateKey key);

  // Hashes and pads on the calling thread, and queues the work. `done` is called exactly once, on
  // any thread and possibly before this returns; it must not block. A bad item fails alone, and a
  // bad request as a whole. A call has at most `MaxBatchItems` items.
  Ticket Submit(const SignOptions& options, const Items& items, Time deadline, Callback done);
  // `Submit`, and wait.
  absl::StatusOr<SignedBatch> Sign(const SignOptions& options, const Items& items,
                                   Time deadline = kNever);
  // Unless it has been answered, the call gets CANCELLED and its waiting work is dropped.
  void Cancel(const Ticket& ticket);

  absl::StatusOr<PublicKeyInfo> GetPublicKey(std::string_view name, uint32_t version = 0) const;
  std::vector<KeyInfo> ListKeys() const;
  std::vector<EngineReport> Engines() const;

 private:
  explicit Signer(std::unique_ptr<EnginePool> pool);

  std::unique_ptr<KeyRing> keys_;
  std::unique_ptr<EnginePool> pool_;
};

}  // namespace rnsign
