#include "server/policy/audit_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "core/text.h"

namespace rnsign::server {
namespace {

// For a pipe whose reader is slow.
constexpr int kPatienceMs = 1000;

int OpenToAppend(const std::string& path) {
  return open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0640);
}

bool AwaitRoom(int descriptor, int patience_ms) {
  pollfd wanted{.fd = descriptor, .events = POLLOUT};
  return poll(&wanted, 1, patience_ms) > 0;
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

AuditFile::~AuditFile() {
  for (const int descriptor : {descriptor_, spare_}) {
    if (descriptor >= 0) close(descriptor);
  }
}

absl::Status AuditFile::FollowPath() {
  struct stat named{}, held{};
  if (fstat(descriptor_, &held) == 0 && stat(path_.c_str(), &named) == 0 &&
      named.st_dev == held.st_dev && named.st_ino == held.st_ino) {
    return absl::OkStatus();
  }
  if (spare_ >= 0) close(std::exchange(spare_, -1));
  const int opened = OpenToAppend(path_);
  if (opened < 0) {
    // With no descriptor to be had, the file that was renamed is still a record.
    if ((errno == EMFILE || errno == ENFILE) && held.st_nlink > 0) return absl::OkStatus();
    return absl::ErrnoToStatus(errno, "cannot open the audit log " + Quote(path_));
  }
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = opened;
  ends_in_mid_line_ = fstat(descriptor_, &held) == 0 && EndsInMidLine(path_, held);
  spare_ = open("/", O_PATH | O_CLOEXEC);
  return absl::OkStatus();
}

bool AuditFile::HasRoom() { return FollowPath().ok() && AwaitRoom(descriptor_, 0); }

absl::Status AuditFile::Append(std::string lines) {
  RNSIGN_TRY(FollowPath());
  if (ends_in_mid_line_) lines.insert(0, "\n");
  for (size_t written = 0; written < lines.size();) {
    const ssize_t count = write(descriptor_, lines.data() + written, lines.size() - written);
    if (count > 0) {
      written += count;
    } else if (const int error = errno;
               error != EINTR && (error != EAGAIN || !AwaitRoom(descriptor_, kPatienceMs))) {
      // The part is taken back or, where that cannot be done, its last line is ended later.
      if (written > 0 && ftruncate(descriptor_, lseek(descriptor_, 0, SEEK_CUR) -
                                                    static_cast<off_t>(written)) != 0)
        ends_in_mid_line_ = true;
      return absl::ErrnoToStatus(error, "cannot write the audit log " + Quote(path_));
    }
  }
  ends_in_mid_line_ = false;
  return absl::OkStatus();
}

}  // namespace rnsign::server
