#include "server/policy/audit_log.h"

#include <absl/time/clock.h>

#include "core/json.h"
#include "core/log.h"

namespace rnsign::server {
namespace {

using Json = nlohmann::ordered_json;

// For summaries, and for the next try after a failure.
constexpr std::chrono::milliseconds kUpkeepInterval(200);

Time Now() { return std::chrono::steady_clock::now(); }

size_t WeightOf(const AuditRecord& record) { return std::max<size_t>(record.count, 16); }

std::string Timestamp(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d%ET%H:%M:%E6SZ", time, absl::UTCTimeZone());
}

std::string LineOf(const AuditRecord& record) {
  Json fields{{"time", Timestamp(record.time)},
              {"caller", record.caller},
              {"peer", record.peer},
              {"method", record.method},
              {"key", record.key},
              {"version", record.version == 0 ? Json() : Json(record.version)},
              {"algorithm", record.algorithm.empty() ? Json() : Json(record.algorithm)},
              {"count", record.count},
              {"signed", record.signed_count},
              {"digests_sha256", record.digests_sha256 ? Json(*record.digests_sha256) : Json()},
              {"outcome", absl::StatusCodeToString(record.outcome)}};
  if (record.repeats > 0) fields["repeats"] = record.repeats;
  return ToJsonText(fields) + "\n";
}

}  // namespace

absl::StatusOr<std::unique_ptr<AuditLog>> AuditLog::Open(const std::string& path) {
  std::unique_ptr<AuditLog> log(new AuditLog(path));
  RNSIGN_TRY(log->file_.FollowPath());
  log->thread_ = std::jthread([log = log.get()] { log->Run(); });
  return log;
}

AuditLog::~AuditLog() {
  const MutexLock lock(mutex_);
  is_closing_ = true;
  wake_.notify_one();
}

bool AuditLog::works() const {
  const Time since = writing_since_;
  return !has_failed_ && (since == kNever || Now() - since < kMaxWriteTime);
}

bool AuditLog::HasRoom(const std::string& caller, size_t items) const {
  const MutexLock lock(mutex_);
  const auto own = items_by_caller_.find(caller);
  const size_t left = kMaxWaitingItems - std::min(kMaxWaitingItems, waiting_items_);
  return items + (own == items_by_caller_.end() ? 0 : own->second) <=
         std::max(kLeastItemsOfCaller, left / 3);
}

void AuditLog::Write(AuditRecord record, Done done) {
  if (!works()) {
    ++unrecorded_;
    done(false);
    return;
  }
  record.time = absl::Now();
  MutexLock lock(mutex_);
  if (refusals_.Absorb(record, Now())) {
    lock.Unlock();
    done(true);
    return;
  }
  waiting_items_ += WeightOf(record);
  items_by_caller_[record.caller] += WeightOf(record);
  waiting_.push_back({std::move(record), std::move(done)});
  wake_.notify_one();
}

void AuditLog::Run() {
  Time upkeep = Now();
  for (bool is_last = false; !is_last;) {
    MutexLock lock(mutex_);
    wake_.wait_until(lock, upkeep,
                     [&]() RNSIGN_REQUIRES(mutex_) { return !waiting_.empty() || is_closing_; });
    is_last = is_closing_;
    std::vector<Entry> entries = std::exchange(waiting_, {});
    const bool is_upkeep = is_last || Now() >= upkeep;
    if (is_upkeep) {
      upkeep = Now() + kUpkeepInterval;
      for (AuditRecord& summary : refusals_.TakeDue(is_last ? kNever : Now()))
        entries.push_back({std::move(summary)});
    }
    lock.Unlock();
    if (is_upkeep) TryToRecover();
    if (!entries.empty()) Append(std::move(entries));
  }
}

void AuditLog::Append(std::vector<Entry> entries) {
  if (!has_failed_) {
    std::string lines;
    for (const Entry& entry : entries) lines += LineOf(entry.record);
    if (const absl::Status status = AppendTimed(std::move(lines)); !status.ok()) {
      has_failed_ = true;
      Log(Severity::kError, status.message(), "; nothing is signed until it works again");
    }
  }
  for (auto& [record, done] : entries) {
    if (has_failed_) unrecorded_ += std::max<size_t>(record.repeats, 1);
    if (!done) continue;
    std::exchange(done, nullptr)(!has_failed_);
    const MutexLock lock(mutex_);
    waiting_items_ -= WeightOf(record);
    auto& callers_items = items_by_caller_[record.caller];
    callers_items -= WeightOf(record);
    if (callers_items == 0) items_by_caller_.erase(record.caller);
  }
}

absl::Status AuditLog::AppendTimed(std::string lines) {
  writing_since_ = Now();
  absl::Status status = file_.Append(std::move(lines));
  writing_since_ = kNever;
  return status;
}

void AuditLog::TryToRecover() {
  const size_t missed = unrecorded_;
  if (missed == 0 || !file_.HasRoom()) return;
  const Json gap{{"time", Timestamp(absl::Now())}, {"gap", missed}};
  if (!AppendTimed(ToJsonText(gap) + "\n").ok()) return;
  unrecorded_ -= missed;
  if (has_failed_.exchange(false)) Log(Severity::kInfo, "the audit log works again");
}

}  // namespace rnsign::server
