// The in-process signing library.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/mutex.h"
#include "signer/batch.h"
#include "signer/clock.h"
#include "signer/encoder.h"
#include "signer/key_policy.h"
#include "signer/options.h"

namespace rnsign {

class EnginePool;
class KeyRing;
class Scheduler;
struct Job;
struct Platform;

// The terms on which a call waits.
struct CallTerms {
  Time deadline = kNever;
  // Calls with the same number are one caller's. Callers share the queue and the engines fairly.
  uint64_t caller = 0;
  // Unless it is null, this takes in the digest of each item that is queued, before `Submit`
  // returns.
  Hasher* witness = nullptr;
  // Unless it is null, an earlier value of `Signer::keys` in which to find the key.
  const KeyRing* keys = nullptr;
};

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
  // Replaces all keys at once or, after an error, none. Accepted calls finish under the keys that
  // they began with, and then a key that has been dropped is wiped.
  absl::Status SetKeys(std::vector<NamedKey> keys, const KeyPolicies& policies = {});
  // The same with retired versions, which are published and never sign.
  absl::Status SetKeySet(KeySet keys, const KeyPolicies& policies = {});

  // Hashes and pads on the calling thread, and queues the work. `done` is called exactly once, on
  // any thread and possibly before this returns; it must not block. A bad item fails alone, and a
  // bad request as a whole. A call has at most `MaxBatchItems` items.
  Ticket Submit(const SignOptions& options, const Items& items, const CallTerms& terms,
                Callback done);
  // `Submit`, and wait.
  absl::StatusOr<SignedBatch> Sign(const SignOptions& options, const Items& items,
                                   Time deadline = kNever);
  // Unless it has been answered, the call gets CANCELLED and its waiting work is dropped.
  void Cancel(const Ticket& ticket);

  // Says that about that many more signatures will be submitted. Without `measure_at_load`, this
  // helps to decide whether the GPU is worth starting.
  void ExpectSignatures(size_t count);
  // Answers open calls with UNAVAILABLE and wipes the keys, without waiting for a GPU that is being
  // started or timed. Returns false if one is. The destructor would wait for it, and so a program
  // that is about to end may keep the signer alive, and call `std::_Exit`.
  bool Close();

  absl::StatusOr<PublicKeyInfo> GetPublicKey(std::string_view name, uint32_t version = 0) const;
  std::vector<KeyInfo> ListKeys() const;
  // The keys as they are now. While it is held, none of them is wiped.
  std::shared_ptr<const KeyRing> keys() const;

  std::vector<EngineReport> Engines() const;
  QueueDepth Queued() const;
  size_t max_queue() const { return max_queue_; }
  // False while some active key has no engine left.
  bool CanSign() const;
  // Whether some GPU has failed in a way that lasts until the process ends.
  bool NeedsRestart() const;

 private:
  Signer(const SignerOptions& options, Platform platform);

  // Tests the keys that are new, and puts the ring in service.
  absl::Status Install(KeyRing ring) RNSIGN_REQUIRES(change_mutex_);

  const size_t max_queue_;
  std::atomic<bool> closed_ = false;
  Mutex change_mutex_;
  mutable Mutex keys_mutex_;
  std::shared_ptr<const KeyRing> keys_ RNSIGN_GUARDED_BY(keys_mutex_);
  // These call each other. The scheduler is stopped first, and destroyed last.
  std::unique_ptr<Scheduler> scheduler_;
  std::unique_ptr<EnginePool> pool_;
};

}  // namespace rnsign
