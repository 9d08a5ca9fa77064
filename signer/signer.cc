#include "signer/signer.h"

#include <algorithm>
#include <future>

#include "core/log.h"
#include "signer/engines/engine_pool.h"
#include "signer/key_ring.h"
#include "signer/scheduler.h"

namespace rnsign {
namespace {

absl::StatusOr<std::shared_ptr<SigningKey>> KeyFor(const KeyRing& keys, const SignOptions& options,
                                                   const Items& items) {
  RNSIGN_ASSIGN(const KeyFamily* family, keys.Find(options.key));
  RNSIGN_ASSIGN(const KeyVersion* version, family->Find(options.key_version));
  RNSIGN_TRY(family->Allows(*version,
                            items.kind == ItemKind::kBlinded ? Purpose::kBlind : Purpose::kSign,
                            options.algorithm));
  const size_t limit = MaxBatchItems(version->public_key.bits());
  if (items.count > limit)
    return Invalid("the batch has ", items.count, " items; the limit is ", limit);
  family->WarnOfLabels(*version, options.algorithm);
  return version->signing_key;
}

}  // namespace

Signer::Signer(const SignerOptions& options, Platform platform)
    : max_queue_(options.max_queue), keys_(std::make_shared<KeyRing>()) {
  const Clock& clock = *platform.clock;
  const auto add_processor = [this](auto... parts) {
    scheduler_->AddProcessor(std::move(parts)...);
  };
  pool_ = std::make_unique<EnginePool>(
      options, std::move(platform),
      EnginePool::Hooks{add_processor, [this] { scheduler_->Review(); }});
  std::function<void(const Backlog&)> after_turn;
  if (!pool_->costs_wanted())
    after_turn = std::bind_front(&EnginePool::ConsiderStartingGpus, pool_.get());
  scheduler_ =
      std::make_unique<Scheduler>(clock, max_queue_, options.observer.get(),
                                  std::bind_front(&EnginePool::OnFault, pool_.get()), after_turn);
}

Signer::~Signer() { scheduler_->Stop(); }

absl::StatusOr<std::unique_ptr<Signer>> Signer::Create(const SignerOptions& options) {
  return Create(options, ThisMachine(options.tensor_shapes));
}

absl::StatusOr<std::unique_ptr<Signer>> Signer::Create(const SignerOptions& options,
                                                       Platform platform) {
  std::unique_ptr<Signer> signer(new Signer(options, std::move(platform)));
  RNSIGN_TRY(signer->pool_->Start());
  return signer;
}

absl::Status Signer::AddKey(std::string name, uint32_t version, PrivateKey key) {
  const MutexLock lock(change_mutex_);
  RNSIGN_ASSIGN(KeyRing ring, keys()->With({std::move(name), version, std::move(key)}));
  return Install(std::move(ring));
}

absl::Status Signer::SetKeys(std::vector<NamedKey> keys, const KeyPolicies& policies) {
  return SetKeySet({.signing = std::move(keys)}, policies);
}

absl::Status Signer::SetKeySet(KeySet keys, const KeyPolicies& policies) {
  const MutexLock lock(change_mutex_);
  RNSIGN_ASSIGN(KeyRing ring, KeyRing::Create(std::move(keys), policies, *this->keys()));
  return Install(std::move(ring));
}

absl::Status Signer::Install(KeyRing ring) {
  const std::shared_ptr<const KeyRing> previous = keys();
  std::vector<std::shared_ptr<SigningKey>> added;
  for (const auto& [name, family] : ring.families()) {
    for (const auto& [number, version] : family.versions) {
      const KeyVersion* replaced = previous->FindVersion(name, number);
      if (replaced != nullptr && replaced->public_key != version->public_key)
        Log(Severity::kWarning, version->Label(),
            " is now another key; rotate by adding a version");
      const std::shared_ptr<SigningKey>& key = version->signing_key;
      if (!key || key == previous->Get(name, number)) continue;
      added.push_back(key);
      for (const std::string& warning : key->private_key().Warnings())
        Log(Severity::kWarning, key->Label(), ": ", warning);
    }
  }
  RNSIGN_TRY(pool_->AddKeys(added));

  auto installed = std::make_shared<const KeyRing>(std::move(ring));
  const MutexLock lock(keys_mutex_);
  keys_ = std::move(installed);
  return absl::OkStatus();
}

std::shared_ptr<const KeyRing> Signer::keys() const {
  const MutexLock lock(keys_mutex_);
  return keys_;
}

Signer::Ticket Signer::Submit(const SignOptions& options, const Items& items,
                              const CallTerms& terms, Callback done) {
  const bool urgent = options.priority == Priority::kLatency;
  auto key = KeyFor(terms.keys != nullptr ? *terms.keys : *keys(), options, items);
  if (closed_) key = absl::FailedPreconditionError("the signer is closed");
  const absl::Status refusal =
      key.ok() ? scheduler_->HasRoomFor({items.count, urgent, terms.caller, terms.deadline,
                                         (*key)->public_key().bytes()})
               : key.status();
  if (!refusal.ok()) {
    done(refusal);
    return {};
  }
  const PublicKey& public_key = (*key)->public_key();
  SignedBatch batch{.key_version = (*key)->version(),
                    .signature_bytes = public_key.bytes(),
                    .errors = FindBadItems(items, options.algorithm, public_key),
                    .key_fingerprint = (*key)->fingerprint()};
  if (batch.errors.size() == items.count) {
    SpreadAroundErrors(batch);
    done(std::move(batch));
    return {};
  }

  const auto job = std::make_shared<Job>(*key, items.count - batch.errors.size());
  job->bad_items = batch.errors.size();
  job->urgent = urgent;
  job->deadline = terms.deadline;
  job->caller = terms.caller;
  job->blind = items.kind == ItemKind::kBlinded;
  EncodeItems(items, batch.errors, options.algorithm, public_key, job->inputs, terms.witness);
  job->done = [batch = std::move(batch), done = std::move(done)](
                  Job& signed_job, const absl::Status& status) mutable {
    if (!status.ok()) {
      done(status);
      return;
    }
    batch.signatures = std::move(signed_job.signatures);
    batch.signed_by = std::move(signed_job.signed_by);
    SpreadAroundErrors(batch);
    done(std::move(batch));
  };
  job->engine = pool_->Route(job->size(), urgent);
  scheduler_->Submit(job);
  return job;
}

absl::StatusOr<SignedBatch> Signer::Sign(const SignOptions& options, const Items& items,
                                         Time deadline) {
  const auto answer = std::make_shared<std::promise<absl::StatusOr<SignedBatch>>>();
  auto result = answer->get_future();
  Submit(options, items, {.deadline = deadline},
         [answer](absl::StatusOr<SignedBatch> batch) { answer->set_value(std::move(batch)); });
  return result.get();
}

void Signer::Cancel(const Ticket& ticket) {
  if (const std::shared_ptr<Job> job = ticket.lock()) scheduler_->Cancel(job);
}

void Signer::ExpectSignatures(size_t count) { pool_->ExpectRows(count); }

bool Signer::Close() {
  const MutexLock lock(change_mutex_);
  closed_ = true;
  scheduler_->Stop();
  const bool has_stopped = pool_->Close();
  Install({}).IgnoreError();  // Only a new key can fail.
  return has_stopped;
}

absl::StatusOr<PublicKeyInfo> Signer::GetPublicKey(std::string_view name, uint32_t version) const {
  const std::shared_ptr<const KeyRing> ring = keys();
  RNSIGN_ASSIGN(const KeyFamily* family, ring->Find(name));
  return family->Publish(version);
}

std::vector<KeyInfo> Signer::ListKeys() const { return keys()->List(); }

std::vector<EngineReport> Signer::Engines() const { return pool_->Reports(); }

QueueDepth Signer::Queued() const { return scheduler_->Depth(); }

bool Signer::CanSign() const { return !closed_ && pool_->CanSign(*keys()); }

bool Signer::NeedsRestart() const {
  return std::ranges::any_of(Engines(), &EngineReport::needs_restart);
}

}  // namespace rnsign
