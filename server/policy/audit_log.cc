#include "server/policy/audit_log.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/json.h"
#include "core/log.h"
#include "core/text.h"

namespace rnsign::server {
namespace {

using Json = nlohmann::ordered_json;

// For a pipe whose reader is slow.
constexpr int kPatienceMs = 1000;

std::string Timestamp() {
  return absl::FormatTime("%Y-%m-%d%ET%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone());
}

bool AwaitRoom(int descriptor) {
  pollfd wanted{.fd = descriptor, .events = POLLOUT};
  return poll(&wanted, 1, kPatienceMs) > 0;
}

bool EndsInMidLine(const std::string& path, const struct stat& facts) {
  if (!S_ISREG(facts.st_mode) || facts.st_size == 0) return false;
  const int reader = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (reader < 0) return false;
  char last = '\n';
  const bool torn = pread(reader, &last, 1, facts.st_size - 1) == 1 && last != '\n';
  close(reader);
  return torn;
}

}  // namespace

absl::StatusOr<std::unique_ptr<AuditLog>> AuditLog::Open(const std::string& path) {
  std::unique_ptr<AuditLog> log(new AuditLog(path));
  const MutexLock lock(log->mutex_);
  RNSIGN_TRY(log->FollowPath());
  return log;
}

AuditLog::~AuditLog() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status AuditLog::FollowPath() {
  struct stat named{}, held{};
  if (stat(path_.c_str(), &named) == 0 && fstat(descriptor_, &held) == 0 &&
      named.st_dev == held.st_dev && named.st_ino == held.st_ino) {
    return absl::OkStatus();
  }
  const int opened =
      open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0640);
  if (opened < 0) return absl::ErrnoToStatus(errno, "cannot open the audit log " + Quote(path_));
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = opened;
  ends_in_mid_line_ = fstat(descriptor_, &held) == 0 && EndsInMidLine(path_, held);
  return absl::OkStatus();
}

absl::Status AuditLog::Append(std::string line) {
  RNSIGN_TRY(FollowPath());
  line = absl::StrCat(ends_in_mid_line_ ? "\n" : "", line, "\n");
  for (size_t written = 0; written < line.size();) {
    const ssize_t count = write(descriptor_, line.data() + written, line.size() - written);
    if (count > 0) {
      written += count;
    } else if (const int error = errno;
               error != EINTR && (error != EAGAIN || !AwaitRoom(descriptor_))) {
      // Half a line is taken back or, where that cannot be done, ended later.
      if (written > 0 && ftruncate(descriptor_, lseek(descriptor_, 0, SEEK_CUR) -
                                                    static_cast<off_t>(written)) != 0)
        ends_in_mid_line_ = true;
      return absl::ErrnoToStatus(error, "cannot write the audit log " + Quote(path_));
    }
  }
  ends_in_mid_line_ = false;
  return absl::OkStatus();
}

bool AuditLog::Write(const AuditRecord& record) {
  if (works_) {
    std::string line = ToJsonText(
        Json{{"time", Timestamp()},
             {"caller", record.caller},
             {"peer", record.peer},
             {"method", record.method},
             {"key", record.key},
             {"version", record.version == 0 ? Json() : Json(record.version)},
             {"algorithm", record.algorithm.empty() ? Json() : Json(record.algorithm)},
             {"count", record.count},
             {"signed", record.signed_count},
             {"digests_sha256", record.digests_sha256 ? Json(*record.digests_sha256) : Json()},
             {"outcome", absl::StatusCodeToString(record.outcome)}});
    const MutexLock lock(mutex_);
    if (works_) {
      const absl::Status status = Append(std::move(line));
      if (status.ok()) return true;
      works_ = false;
      Log(Severity::kError, status.message(), "; nothing is signed until it works again");
    }
  }
  ++unrecorded_;
  return false;
}

void AuditLog::TryToRecover() {
  if (works_) return;
  const MutexLock lock(mutex_);
  const size_t missed = unrecorded_;
  if (!Append(ToJsonText(Json{{"time", Timestamp()}, {"gap", missed}})).ok()) return;
  unrecorded_ -= missed;
  works_ = true;
  Log(Severity::kInfo, "the audit log works again");
}

}  // namespace rnsign::server
