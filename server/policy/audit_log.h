// A line of JSON for each request to sign, written before its reply is sent.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "core/mutex.h"
#include "core/status.h"

namespace rnsign::server {

struct AuditRecord {
  std::string caller;
  std::string peer;
  const char* method;
  std::string key;
  uint32_t version = 0;  // 0 if the request named none and nothing was signed.
  std::string_view algorithm;
  size_t count = 0;
  size_t signed_count = 0;
  std::optional<std::string> digests_sha256;  // In hex; none if nothing was queued.
  absl::StatusCode outcome = absl::StatusCode::kOk;
};

// Safe to use from many threads. It follows its path when the file is renamed, removed or
// truncated.
class AuditLog {
 public:
  static absl::StatusOr<std::unique_ptr<AuditLog>> Open(const std::string& path);
  AuditLog(const AuditLog&) = delete;
  AuditLog& operator=(const AuditLog&) = delete;
  ~AuditLog();

  // False if the line was not written. From then on none is, until `TryToRecover` succeeds.
  [[nodiscard]] bool Write(const AuditRecord& record);
  bool works() const { return works_; }
  // After a failure, writes a line that counts the requests that were refused meanwhile.
  void TryToRecover();

 private:
  explicit AuditLog(std::string path) : path_(std::move(path)) {}

  absl::Status FollowPath() RNSIGN_REQUIRES(mutex_);
  absl::Status Append(std::string line) RNSIGN_REQUIRES(mutex_);

  const std::string path_;
  std::atomic<bool> works_ = true;
  std::atomic<size_t> unrecorded_ = 0;

  Mutex mutex_;
  int descriptor_ RNSIGN_GUARDED_BY(mutex_) = -1;
  bool ends_in_mid_line_ RNSIGN_GUARDED_BY(mutex_) = false;
};

}  // namespace rnsign::server
