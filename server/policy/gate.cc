#include "server/policy/gate.h"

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

std::string_view AlgorithmName(const SigningRequest& request) {
  if (request.kind == ItemKind::kBlinded) return NameOf(Purpose::kBlind);
  return request.error.ok() ? Describe(request.options.algorithm).name : "";
}

std::optional<std::string> HashUnlessEmpty(Hasher& witness) {
  static const std::string kOfNothing = Sha256Hex("");
  std::string hash = absl::BytesToHexString(AsText(witness.Finish()));
  if (hash == kOfNothing) return std::nullopt;
  return hash;
}

}  // namespace

absl::StatusOr<const KeyFamily*> KeyView::Find(std::string_view name) const {
  sought_ = name;
  if (!caller_.MayRead(name)) return Denied(caller_);
  return ring_->Find(name);
}

std::vector<const KeyFamily*> KeyView::List() const {
  std::vector<const KeyFamily*> families;
  for (const auto& [name, family] : ring_->families()) {
    if (caller_.MayRead(name)) families.push_back(&family);
  }
  return families;
}

// What is remembered of a request until it has been answered.
struct Gate::PendingRequest {
  AuditRecord record;
  std::string grant;
  bool is_urgent;
  bool is_single;
  Signer::Callback done;
  Time began = std::chrono::steady_clock::now();
  Hasher witness{Hash::kSha256};
  std::shared_ptr<Quota> charged;
};

void Gate::Publish(const std::vector<Grant>& grants) {
  std::shared_ptr<const KeyRing> keys = signer_.keys();
  const MutexLock lock(mutex_);
  keys_.swap(keys);
  access_ = Access(grants, access_);
}

KeyView Gate::KeysFor(const Peer& peer) const {
  const MutexLock lock(mutex_);
  return {keys_, access_.Identify(peer)};
}

std::shared_ptr<const KeyRing> Gate::keys() const {
  const MutexLock lock(mutex_);
  return keys_;
}

absl::StatusOr<uint64_t> Gate::Admit(const Peer& peer) const {
  const Caller caller = KeysFor(peer).caller();
  if (caller.HasNoGrant()) return Denied(caller);
  return caller.number();
}

void Gate::Refuse(const Peer& peer, const char* method, std::string_view key,
                  const absl::Status& refusal, std::function<void(const absl::Status&)> done) {
  Submit(peer, {.method = method, .options = {std::string(key)}, .error = refusal}, kNever,
         [done = std::move(done)](const absl::StatusOr<SignedBatch>& result) {
           done(result.status());
         });
}

Signer::Ticket Gate::Submit(const Peer& peer, const SigningRequest& request, Time deadline,
                            Signer::Callback done) {
  constexpr size_t kMaxKeptKeyBytes = 256;  // One more than the longest name.
  const KeyView keys = KeysFor(peer);
  const Caller& caller = keys.caller();
  const auto pending = std::make_shared<PendingRequest>(
      PendingRequest{.record = {.caller = caller.name,
                                .origin = caller.origin,
                                .peer = peer.address,
                                .method = request.method,
                                .key = request.options.key.substr(0, kMaxKeptKeyBytes),
                                .version = request.options.key_version,
                                .algorithm = std::string(AlgorithmName(request)),
                                .count = request.items.size()},
                     .grant = std::string(caller.grant_name()),
                     .is_urgent = request.options.priority == Priority::kLatency,
                     .is_single = request.is_single,
                     .done = std::move(done)});
  auto complete = std::bind_front(&Gate::Complete, this, pending);
  if (const absl::Status refusal = Authorize(caller, request, *pending); !refusal.ok()) {
    complete(refusal);
    return {};
  }
  const auto item = [&](size_t i) { return request.items[i]; };
  const CallTerms terms{deadline, caller.number(), audit_ != nullptr ? &pending->witness : nullptr,
                        &keys.ring()};
  return signer_.Submit(request.options, {request.kind, request.items.size(), item}, terms,
                        std::move(complete));
}

absl::Status Gate::Authorize(const Caller& caller, const SigningRequest& request,
                             PendingRequest& pending) const {
  RNSIGN_TRY(request.error);
  if (!caller.MayRead(request.options.key)) return Denied(caller);
  if (!caller.MaySign(request.options.key)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "the caller ", Quote(caller.name), " is granted only the public half of that key"));
  }
  if (audit_ != nullptr && !audit_->works()) return AuditFails();
  if (audit_ != nullptr && !audit_->HasRoom(caller.name, request.items.size())) {
    return WithRetryHint(absl::UnavailableError("the audit log is behind; try again"),
                         std::chrono::milliseconds(50));
  }
  if (!caller.account || !caller.account->quota) return absl::OkStatus();
  const Seconds wait = caller.account->quota->Take(request.items.size(), pending.began);
  if (wait > Seconds::zero()) {
    return WithRetryHint(absl::ResourceExhaustedError(absl::StrCat(
                             "the caller ", Quote(caller.name), " is over its quota of ",
                             caller.account->grant.quota, " signatures a second")),
                         std::chrono::ceil<std::chrono::milliseconds>(wait));
  }
  pending.charged = caller.account->quota;
  return absl::OkStatus();
}

void Gate::Complete(const std::shared_ptr<PendingRequest>& pending,
                    absl::StatusOr<SignedBatch> result) {
  if (pending->is_single && result.ok() && !result->errors.empty())
    result = absl::Status(result->errors.front().status);
  // Another replica may sign it, or this one after its restart.
  if (absl::IsInternal(result.status()) && signer_.NeedsRestart())
    result = WithRetryHint(result.status(), std::chrono::milliseconds(100));
  AuditRecord& record = pending->record;
  record.outcome = result.status().code();
  if (result.ok()) {
    record.version = result->key_version;
    record.signed_count = record.count - result->errors.size();
  }
  if (pending->charged && !MayHaveCostWork(result.status()))
    pending->charged->Refund(record.count - record.signed_count);
  if (audit_ == nullptr) {
    Answer(*pending, std::move(result));
    return;
  }
  record.digests_sha256 = HashUnlessEmpty(pending->witness);
  audit_->Write(record, [this, pending, result = std::move(result)](bool recorded) mutable {
    if (!recorded && result.ok()) result = AuditFails();
    Answer(*pending, std::move(result));
  });
}

void Gate::Answer(const PendingRequest& pending, absl::StatusOr<SignedBatch> result) {
  Count(pending, result);
  pending.done(std::move(result));
}

void Gate::Count(const PendingRequest& pending, const absl::StatusOr<SignedBatch>& result) {
  const AuditRecord& record = pending.record;
  metrics_.CountCall(record.method, pending.grant, result.status().code());
  if (result.ok())
    metrics_.TimeSignedCall(pending.is_urgent, record.count,
                            std::chrono::steady_clock::now() - pending.began);
  if (result.ok()) metrics_.CountSigned(record.key, pending.grant, *result);
  const size_t unsigned_count = result.ok() ? result->errors.size() : record.count;
  if (unsigned_count == 0) return;
  const absl::Status& cause = result.ok() ? result->errors.front().status : result.status();
  metrics_.CountUnsigned(signer_.keys()->families().contains(record.key) ? record.key : "",
                         cause.code(), unsigned_count);
}

}  // namespace rnsign::server
