#include "signer/signer.h"

#include <future>

#include "signer/engine_pool.h"
#include "signer/key_ring.h"
#include "signer/log.h"

namespace rnsign {
namespace {

absl::Status CheckRequest(const SigningKey& key, const SignOptions& options, size_t count) {
  if (!AlgorithmFromNumber(static_cast<int>(options.algorithm)))
    return Invalid("unknown algorithm");
  if (const absl::Status allowed = key.public_key().Allows(options.algorithm); !allowed.ok()) {
    return Annotate(allowed, key.Label());
  }
  const size_t limit = MaxBatchItems(key.public_key().bits());
  if (count > limit) return Invalid("the batch has ", count, " items; the limit is ", limit);
  return absl::OkStatus();
}

}  // namespace

Signer::Signer(std::unique_ptr<EnginePool> pool)
    : keys_(std::make_unique<KeyRing>()), pool_(std::move(pool)) {}

Signer::~Signer() = default;

absl::StatusOr<std::unique_ptr<Signer>> Signer::Create(const SignerOptions& options) {
  return Create(options, ThisMachine());
}

absl::StatusOr<std::unique_ptr<Signer>> Signer::Create(const SignerOptions& options,
                                                       Platform platform) {
  RNSIGN_ASSIGN(auto pool, EnginePool::Create(options, std::move(platform)));
  return std::unique_ptr<Signer>(new Signer(std::move(pool)));
}

absl::Status Signer::AddKey(std::string name, uint32_t version, PrivateKey key) {
  const auto added = std::make_shared<SigningKey>(std::move(name), version, std::move(key));
  for (const std::string& warning : added->private_key().Warnings()) {
    Log(Severity::kWarning, added->Label(), ": ", warning);
  }
  RNSIGN_TRY(pool_->Admit(added));
  return keys_->Add(added);
}

Signer::Ticket Signer::Submit(const SignOptions& options, const Items& items, Time deadline,
                              Callback done) {
  const auto key = keys_->Find(options.key, options.key_version);
  if (const absl::Status status =
          key.ok() ? CheckRequest(**key, options, items.count) : key.status();
      !status.ok()) {
    done(status);
    return {};
  }
  SignedBatch batch{.key_version = (*key)->version(),
                    .signature_bytes = (*key)->public_key().bytes(),
                    .errors = FindBadItems(items, options.algorithm)};
  if (batch.errors.size() == items.count) {
    SpreadAroundErrors(batch);
    done(std::move(batch));
    return {};
  }

  const auto job = std::make_shared<Job>(*key, items.count - batch.errors.size());
  job->urgent = options.priority == Priority::kLatency;
  job->deadline = deadline;
  EncodeItems(items, batch.errors, options.algorithm, (*key)->public_key(), job->inputs);
  job->done = [batch = std::move(batch), done = std::move(done)](
                  Job& signed_job, const absl::Status& status) mutable {
    if (!status.ok()) {
      done(status);
      return;
    }
    batch.signatures = std::move(signed_job.signatures);
    SpreadAroundErrors(batch);
    done(std::move(batch));
  };
  pool_->Submit(job);
  return job;
}

absl::StatusOr<SignedBatch> Signer::Sign(const SignOptions& options, const Items& items,
                                         Time deadline) {
  const auto answer = std::make_shared<std::promise<absl::StatusOr<SignedBatch>>>();
  auto result = answer->get_future();
  Submit(options, items, deadline,
         [answer](absl::StatusOr<SignedBatch> batch) { answer->set_value(std::move(batch)); });
  return result.get();
}

void Signer::Cancel(const Ticket& ticket) {
  if (const std::shared_ptr<Job> job = ticket.lock()) pool_->Cancel(job);
}

absl::StatusOr<PublicKeyInfo> Signer::GetPublicKey(std::string_view name, uint32_t version) const {
  RNSIGN_ASSIGN(const auto key, keys_->Find(name, version));
  return PublicKeyInfo{key->public_key().Pem(), key->version(), key->public_key().bits()};
}

std::vector<KeyInfo> Signer::ListKeys() const { return keys_->List(); }

std::vector<EngineReport> Signer::Engines() const { return pool_->Reports(); }

}  // namespace rnsign
