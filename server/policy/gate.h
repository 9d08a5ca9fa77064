// The one way from a request to the keys. Grants, quotas, the audit log and the metrics apply here,
// so they are the same for every method.
#pragma once

#include "core/mutex.h"
#include "server/policy/access.h"
#include "server/policy/audit_log.h"
#include "server/policy/metrics.h"
#include "server/policy/signing_request.h"
#include "signer/key_ring.h"

namespace rnsign::server {

// The keys as one caller sees them at one moment.
class KeyView {
 public:
  KeyView(std::shared_ptr<const KeyRing> ring, Caller caller)
      : ring_(std::move(ring)), caller_(std::move(caller)) {}

  absl::StatusOr<const KeyFamily*> Find(std::string_view name) const;
  // By name.
  std::vector<const KeyFamily*> List() const;

  const KeyRing& ring() const { return *ring_; }
  const Caller& caller() const { return caller_; }
  // The last name given to `Find`, for the record of a refusal.
  const std::string& sought() const { return sought_; }

 private:
  std::shared_ptr<const KeyRing> ring_;
  Caller caller_;
  mutable std::string sought_;
};

// Safe to use from many threads.
class Gate {
 public:
  // `audit` may be null.
  Gate(Signer& signer, Metrics& metrics, AuditLog* audit)
      : signer_(signer), metrics_(metrics), audit_(audit) {}

  // Puts the signer's present keys and these grants in force together, from the next request on.
  void Publish(const std::vector<Grant>& grants);

  // For a call that has not been read. Gives the caller's number, unless it has no grant at all.
  // `Refuse` is then the next step.
  absl::StatusOr<uint64_t> Admit(const Peer& peer) const;
  // Records a refusal that `Submit` had no part in, and then passes it to `done`.
  void Refuse(const Peer& peer, const char* method, std::string_view key,
              const absl::Status& refusal, std::function<void(const absl::Status&)> done);

  // As `Signer::Submit`.
  Signer::Ticket Submit(const Peer& peer, const SigningRequest& request, Time deadline,
                        Signer::Callback done);
  void Cancel(const Signer::Ticket& ticket) { signer_.Cancel(ticket); }

  KeyView KeysFor(const Peer& peer) const;
  // All that are in force, whoever asks.
  std::shared_ptr<const KeyRing> keys() const;
  Metrics& metrics() { return metrics_; }

 private:
  struct PendingRequest;

  absl::Status Authorize(const Caller& caller, const SigningRequest& request,
                         PendingRequest& pending) const;
  void Complete(const std::shared_ptr<PendingRequest>& pending, absl::StatusOr<SignedBatch> result);
  void Answer(const PendingRequest& pending, absl::StatusOr<SignedBatch> result);
  void Count(const PendingRequest& pending, const absl::StatusOr<SignedBatch>& result);

  Signer& signer_;
  Metrics& metrics_;
  AuditLog* const audit_;
  mutable Mutex mutex_;
  std::shared_ptr<const KeyRing> keys_ RNSIGN_GUARDED_BY(mutex_);
  Access access_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign::server
