// A line of JSON for each request to sign, written before its reply is sent.
#pragma once

#include <absl/functional/any_invocable.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <thread>

#include "core/mutex.h"
#include "server/policy/audit_file.h"
#include "server/policy/refusal_summaries.h"

namespace rnsign::server {

// Safe to use from many threads. Its own thread does the writing, so no other waits for the disk.
class AuditLog {
 public:
  // Requests that wait for their lines hold their signatures. A line counts as at least 16.
  static constexpr size_t kMaxWaitingItems = 262'144;
  // A caller may have a third of the room that is left, and never less than this.
  static constexpr size_t kLeastItemsOfCaller = 64;
  static constexpr std::chrono::seconds kMaxWriteTime{5};

  using Done = absl::AnyInvocable<void(bool recorded)>;

  static absl::StatusOr<std::unique_ptr<AuditLog>> Open(const std::string& path);
  // Writes what waits, and the last summaries.
  ~AuditLog();

  // `done` is called once, on any thread and possibly before this returns; it must not block. After
  // a failure nothing is recorded, until a line that counts the missed requests has been written.
  void Write(AuditRecord record, Done done);

  // False after a failure, and while a write hangs.
  bool works() const;
  // Whether that caller may have so many more items signed now.
  bool HasRoom(const std::string& caller, size_t items) const;

 private:
  struct Entry {
    AuditRecord record;
    Done done;  // Null for a summary.
  };

  explicit AuditLog(const std::string& path) : file_(path) {}

  void Run();
  void Append(std::vector<Entry> entries);
  absl::Status AppendTimed(std::string lines);
  void TryToRecover();

  AuditFile file_;  // The thread's.
  std::atomic<bool> has_failed_ = false;
  std::atomic<Time> writing_since_ = kNever;
  std::atomic<size_t> unrecorded_ = 0;

  mutable Mutex mutex_;
  std::condition_variable wake_;
  std::vector<Entry> waiting_ RNSIGN_GUARDED_BY(mutex_);
  size_t waiting_items_ RNSIGN_GUARDED_BY(mutex_) = 0;
  std::map<std::string, size_t> items_by_caller_ RNSIGN_GUARDED_BY(mutex_);  // None is 0.
  RefusalSummaries refusals_ RNSIGN_GUARDED_BY(mutex_);
  bool is_closing_ RNSIGN_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace rnsign::server
