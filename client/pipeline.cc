#include "client/pipeline.h"

#include <algorithm>
#include <utility>

#include "client/retry.h"
#include "client/same_key.h"
#include "core/log.h"
#include "core/status.h"

namespace rnsign {
namespace {

using namespace std::chrono_literals;

// Batches start small, and grow while replies are quick. A slow signer then shows steady progress
// and holds little of our work, and a fast one is kept busy.
constexpr size_t kLeastBatchItems = 64;
constexpr auto kQuickReply = 200ms;
constexpr size_t kLeastWindow = 4;
constexpr size_t kMaxBytesInFlight = size_t{16} << 20;

}  // namespace

Pipeline::Pipeline(Client& client, SignOptions options, Sink sink)
    : client_(client),
      options_(std::move(options)),
      sink_(std::move(sink)),
      hasher_(Describe(options_.algorithm).hash),
      batch_items_(kLeastBatchItems) {}

Pipeline::~Pipeline() {
  for (const Batch& batch : in_flight_) batch.cancel();
}

void Pipeline::RestartWithActive(std::string key_fingerprint) {
  for (const Batch& batch : std::exchange(in_flight_, {})) batch.cancel();
  open_ = {};
  status_ = absl::OkStatus();
  batch_items_ = kLeastBatchItems;
  window_ = 1;
  options_.key_version = 0;
  options_.key_fingerprint = std::move(key_fingerprint);
  asks_for_active_ = true;
}

absl::Status Pipeline::AddMessage(ByteView message) {
  return AddDigest(hasher_.Update(message).Finish());
}

absl::Status Pipeline::AddDigest(ByteView digest) {
  RNSIGN_TRY(status_);
  if (absl::Status fits = CheckDigestLength(options_.algorithm, digest.size()); !fits.ok())
    return AddFailure(std::move(fits));
  open_.digests.insert(open_.digests.end(), digest.begin(), digest.end());
  return Added();
}

absl::Status Pipeline::AddFailure(absl::Status error) {
  RNSIGN_CHECK(!error.ok());
  RNSIGN_TRY(status_);
  open_.failures.push_back({open_.items, std::move(error)});
  return Added();
}

absl::Status Pipeline::Added() { return ++open_.items < batch_items_ ? absl::OkStatus() : Flush(); }

absl::Status Pipeline::Flush(std::chrono::milliseconds wait) {
  if (status_.ok()) status_ = SendOpenBatch();
  const TimePoint until = std::chrono::steady_clock::now() + wait;
  while (status_.ok() && !in_flight_.empty() &&
         in_flight_.front().result.wait_until(until) == std::future_status::ready) {
    status_ = DeliverOldest();
  }
  return status_;
}

absl::Status Pipeline::Finish() {
  if (status_.ok()) status_ = SendOpenBatch();
  while (status_.ok() && !in_flight_.empty()) status_ = DeliverOldest();
  return status_;
}

absl::Status Pipeline::SendOpenBatch() {
  if (open_.items == 0) return absl::OkStatus();
  while (in_flight_.size() >= window_) RNSIGN_TRY(DeliverOldest());
  Send(in_flight_.emplace_back(std::exchange(open_, {})));
  return absl::OkStatus();
}

void Pipeline::Send(Batch& batch) {
  const auto promise = std::make_shared<std::promise<absl::StatusOr<SignedBatch>>>();
  batch.result = promise->get_future();
  batch.sent = std::chrono::steady_clock::now();
  if (batch.digests.empty()) {
    promise->set_value(SignedBatch{});
    batch.cancel = [] {};
    return;
  }
  batch.cancel = client_.SubmitDigests(
      options_, batch.digests,
      [promise](absl::StatusOr<SignedBatch> reply) { promise->set_value(std::move(reply)); });
}

absl::StatusOr<SignedBatch> Pipeline::Await(Batch& batch) {
  for (Retry retry(client_, has_begun_ ? CallKind::kLaterBatch : CallKind::kFirstBatch);;) {
    absl::StatusOr<SignedBatch> reply = batch.result.get();
    if (reply.ok()) return reply;
    if (IsOverQuota(reply.status())) WarnOfQuota(reply.status());
    RNSIGN_TRY(retry.WaitAfter(reply.status()));
    window_ = std::max<size_t>(window_ / 2, 1);
    batch.was_repeated = true;
    Send(batch);
  }
}

// A long wait would otherwise look like a hang.
void Pipeline::WarnOfQuota(const absl::Status& refusal) {
  if (RetryHint(refusal) > 1s && !std::exchange(has_warned_of_quota_, true))
    Log(Severity::kWarning, refusal.message(), "; the job goes on at that rate");
}

absl::Status Pipeline::DeliverOldest() {
  Batch batch = std::move(in_flight_.front());
  in_flight_.pop_front();
  RNSIGN_ASSIGN(const SignedBatch reply, Await(batch));
  if (!batch.digests.empty()) {
    RNSIGN_TRY(asks_for_active_ ? CheckSameKey(options_, reply) : HoldToKeyOf(reply, options_));
    has_begun_ = true;
    Adapt(batch, reply);
  }
  if (verifies_ && reply.size() > 0 && reply.errors.empty() &&
      !verifies_(options_.algorithm, ByteView(batch.digests).first(hasher_.digest_bytes()),
                 reply.signature(0))) {
    return absl::InternalError(
        "a signature does not match the public key; do all replicas have the same key files?");
  }

  auto failure = batch.failures.begin();
  auto error = reply.errors.begin();
  for (size_t item = 0, sent = 0; item < batch.items; ++item) {
    if (failure != batch.failures.end() && failure->index == item) {
      RNSIGN_TRY(sink_(failure++->status));
      continue;
    }
    const bool failed = error != reply.errors.end() && error->index == sent;
    RNSIGN_TRY(failed ? sink_(error++->status) : sink_(reply.signature(sent)));
    ++sent;
  }
  return after_batch_ ? after_batch_() : absl::OkStatus();
}

void Pipeline::Adapt(const Batch& batch, const SignedBatch& reply) {
  if (batch.was_repeated) return;
  const size_t most_items = MaxBatchItems(8 * reply.signature_bytes);
  const bool quick = std::chrono::steady_clock::now() - batch.sent < kQuickReply;
  if (window_ < kLeastWindow) {
    ++window_;
  } else if (quick && batch.items == batch_items_ && batch_items_ < most_items) {
    batch_items_ *= 2;
  } else if (quick && batch.items == most_items) {
    window_ = std::min(window_ + 1, kMaxBytesInFlight / (most_items * reply.signature_bytes));
  }
}

}  // namespace rnsign
