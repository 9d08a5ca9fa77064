#include "server/policy/gate.h"

#include <ranges>

namespace rnsign::server {
namespace {

// It does not depend on the key, so it cannot tell whether that exists.
absl::Status Denied(const Caller& caller) {
  return absl::PermissionDeniedError(
      caller.account
          ? absl::StrCat("that key is not granted to the caller ", Quote(caller.name))
          : absl::StrCat("no key is granted to the certificate of ", Quote(caller.name)));
}

absl::Status AuditFails() {
  return absl::UnavailableError("the audit log cannot be written, so nothing is signed");
}

// After any other error, no engine has worked for the caller.
bool MayHaveCostWork(const absl::Status& status) {
  return absl::IsCancelled(status) || absl::IsDeadlineExceeded(status);
}

std::string_view AlgorithmName(const Order& order) {
  if (order.kind == ItemKind::kBlinded) return NameOf(Purpose::kBlind);
  return order.flaw.ok() ? Describe(order.options.algorithm).name : "";
}

std::optional<std::string> HashUnlessEmpty(Hasher& witness) {
  static const std::string kOfNothing = Sha256Hex("");
  std::string hash = absl::BytesToHexString(AsText(witness.Finish()));
  if (hash == kOfNothing) return std::nullopt;
  return hash;
}

}  // namespace

absl::StatusOr<const KeyFamily*> KeyView::Find(std::string_view name) const {
  if (!caller_.MayUse(name)) return Denied(caller_);
  return ring_->Find(name);
}

std::vector<const KeyFamily*> KeyView::List() const {
  std::vector<const KeyFamily*> families;
  for (const auto& [name, family] : ring_->families()) {
    if (caller_.MayUse(name)) families.push_back(&family);
  }
  return families;
}

// What is remembered of an order until it has been answered.
struct Gate::Passage {
  AuditRecord record;
  bool is_urgent;
  bool is_single;
  Time began = std::chrono::steady_clock::now();
  Hasher witness{Hash::kSha256};
  std::shared_ptr<Quota> charged;
};

void Gate::Publish(const std::vector<Grant>& grants) {
  std::shared_ptr<const KeyRing> keys = signer_.keys();
  const std::scoped_lock lock(mutex_);
  keys_.swap(keys);
  access_ = Access(grants, access_);
}

KeyView Gate::KeysFor(const Peer& peer) const {
  const std::scoped_lock lock(mutex_);
  return {keys_, access_.Identify(peer)};
}

absl::StatusOr<uint64_t> Gate::AdmitStream(const Peer& peer) {
  const Caller caller = KeysFor(peer).caller();
  if (caller.account || !caller.is_limited_to_grants) return caller.number();
  Submit(peer, {.method = "SignStream", .flaw = Denied(caller)}, kNever,
         [](const auto&) {});  // For the record.
  return Denied(caller);
}

Signer::Ticket Gate::Submit(const Peer& peer, const Order& order, Time deadline,
                            Signer::Callback done) {
  constexpr size_t kMaxKeptKeyBytes = 256;  // One more than the longest name.
  const KeyView keys = KeysFor(peer);
  const Caller& caller = keys.caller();
  const auto passage = std::make_shared<Passage>(
      Passage{.record = {.caller = caller.name,
                         .peer = peer.address,
                         .method = order.method,
                         .key = order.options.key.substr(0, kMaxKeptKeyBytes),
                         .version = order.options.key_version,
                         .algorithm = AlgorithmName(order),
                         .count = order.items.size()},
              .is_urgent = order.options.priority == Priority::kLatency,
              .is_single = order.is_single});
  auto conclude = [this, passage, done = std::move(done)](absl::StatusOr<SignedBatch> result) {
    done(Conclude(*passage, std::move(result)));
  };
  if (const absl::Status refusal = Admit(caller, order, *passage); !refusal.ok()) {
    conclude(refusal);
    return {};
  }
  const auto item = [&](size_t i) { return order.items[i]; };
  const CallTerms terms{deadline, caller.number(), audit_ != nullptr ? &passage->witness : nullptr,
                        &keys.ring()};
  return signer_.Submit(order.options, {order.kind, order.items.size(), item}, terms,
                        std::move(conclude));
}

absl::Status Gate::Admit(const Caller& caller, const Order& order, Passage& passage) const {
  RNSIGN_TRY(order.flaw);
  if (!caller.MayUse(order.options.key)) return Denied(caller);
  if (audit_ != nullptr && !audit_->works()) return AuditFails();
  if (!caller.account || !caller.account->quota) return absl::OkStatus();
  const Seconds wait = caller.account->quota->Take(order.items.size(), passage.began);
  if (wait > Seconds::zero()) {
    return WithRetryHint(absl::ResourceExhaustedError(absl::StrCat(
                             "the caller ", Quote(caller.name), " is over its quota of ",
                             caller.account->grant.quota, " signatures a second")),
                         std::chrono::ceil<std::chrono::milliseconds>(wait));
  }
  passage.charged = caller.account->quota;
  return absl::OkStatus();
}

absl::StatusOr<SignedBatch> Gate::Conclude(Passage& passage, absl::StatusOr<SignedBatch> result) {
  if (passage.is_single && result.ok() && !result->errors.empty())
    result = absl::Status(result->errors.front().status);
  // Another replica may sign it, or this one after its restart.
  if (absl::IsInternal(result.status()) && signer_.NeedsRestart())
    result = WithRetryHint(result.status(), std::chrono::milliseconds(100));
  AuditRecord& record = passage.record;
  record.outcome = result.status().code();
  if (result.ok()) {
    record.version = result->key_version;
    record.signed_count = record.count - result->errors.size();
  }
  if (passage.charged && !MayHaveCostWork(result.status()))
    passage.charged->Refund(record.count - record.signed_count);
  if (audit_ != nullptr) {
    record.digests_sha256 = HashUnlessEmpty(passage.witness);
    if (!audit_->Write(record) && result.ok()) result = AuditFails();
  }
  Count(passage, result);
  return result;
}

void Gate::Count(const Passage& passage, const absl::StatusOr<SignedBatch>& result) {
  const AuditRecord& record = passage.record;
  metrics_.CountCall(record.method, result.status().code());
  if (result.ok())
    metrics_.TimeSignedCall(passage.is_urgent, record.count,
                            std::chrono::steady_clock::now() - passage.began);
  const size_t unsigned_count = result.ok() ? result->errors.size() : record.count;
  if (unsigned_count == 0) return;
  const absl::Status& cause = result.ok() ? result->errors.front().status : result.status();
  metrics_.CountUnsigned(signer_.keys()->families().contains(record.key) ? record.key : "",
                         cause.code(), unsigned_count);
}

}  // namespace rnsign::server
