#include "client/agent/socket_file.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "client/pkcs11/protocol.h"
#include "core/file.h"
#include "core/log.h"
#include "core/text.h"

namespace rnsign::agent {
namespace {

using pkcs11::kLongestSocketPath;

constexpr int kLongestBacklog = 65'535;  // The kernel cuts it down to its own limit.

absl::Status SystemError() { return absl::UnavailableError(std::strerror(errno)); }

// Calls `bind` or `connect`.
int AtPath(int (*call)(int, const sockaddr*, socklen_t), int descriptor, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return call(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

absl::StatusOr<gid_t> FindGroup(const std::string& name) {
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  if (gid_t number = 0; absl::SimpleAtoi(name, &number) && number != gid_t(-1)) return number;
  return absl::NotFoundError("there is no group " + Quote(name));
}

// Agents that start together take turns, or each could take the other's socket for one that was
// left behind. Whoever can read the folder can hold this lock, so it is not waited for long.
absl::StatusOr<File> LockFolderOf(const std::filesystem::path& path) {
  RNSIGN_ASSIGN(File folder, File::OpenToRead(path.parent_path() / "."));
  for (int tries = 0; tries < 100 && !folder.Lock().ok(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return folder;
}

void WarnIfAnyoneCanReplace(const std::filesystem::path& path) {
  struct stat folder{};
  stat((path.parent_path() / ".").c_str(), &folder);
  if ((folder.st_mode & (S_IWOTH | S_ISVTX)) != S_IWOTH) return;
  Log(Severity::kWarning, "any user can write to the folder of ", Quote(path.native()),
      ", and so put a socket of their own in its place");
}

absl::Status RemoveIfLeftBehind(const std::string& path) {
  struct stat file{};
  if (lstat(path.c_str(), &file) != 0) return errno == ENOENT ? absl::OkStatus() : SystemError();
  if (!S_ISSOCK(file.st_mode))
    return absl::AlreadyExistsError(Quote(path) + " is there, and is not a socket");
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const int error = AtPath(connect, probe, path) == 0 ? 0 : errno;
  close(probe);
  if (error == EACCES) return absl::AlreadyExistsError("another user's socket is there");
  if (error != ECONNREFUSED) return absl::AlreadyExistsError("it is in use; is an agent running?");
  return unlink(path.c_str()) == 0 ? absl::OkStatus() : SystemError();
}

absl::Status SetAccess(const std::string& path, const std::string& group) {
  // A folder's default access list would let others in as far as the group.
  lremovexattr(path.c_str(), "system.posix_acl_access");
  if (!group.empty()) {
    RNSIGN_ASSIGN(const gid_t number, FindGroup(group));
    if (lchown(path.c_str(), -1, number) != 0) {
      if (errno != EPERM) return SystemError();
      return absl::PermissionDeniedError("the agent's user is not in the group " + Quote(group));
    }
  }
  return chmod(path.c_str(), group.empty() ? 0600 : 0660) == 0 ? absl::OkStatus() : SystemError();
}

}  // namespace

absl::Status SocketFile::Listen(int descriptor, const SocketSettings& settings) {
  const std::string& path = settings.path;
  const std::string draft = path + "~";
  if (path.empty() || path.size() > kLongestSocketPath)
    return Invalid("a socket's path has from 1 to ", kLongestSocketPath, " bytes");
  const absl::StatusOr<File> turn = LockFolderOf(path);
  RNSIGN_TRY(RemoveIfLeftBehind(path));
  RNSIGN_TRY(RemoveIfLeftBehind(draft));

  if (AtPath(bind, descriptor, draft) != 0)
    return errno == ENOENT ? absl::NotFoundError("its folder does not exist") : SystemError();
  const absl::Cleanup remove_draft = [&] { unlink(draft.c_str()); };
  RNSIGN_TRY(SetAccess(draft, settings.group));  // Nobody can connect before `listen`.
  if (listen(descriptor, kLongestBacklog) != 0 || lstat(draft.c_str(), &identity_) != 0 ||
      !MoveUnlessTaken(draft, path))
    return SystemError();
  path_ = path;
  WarnIfAnyoneCanReplace(path);
  return absl::OkStatus();
}

void SocketFile::Remove() {
  const std::string path = std::exchange(path_, "");
  struct stat file{};
  if (lstat(path.c_str(), &file) == 0 && file.st_dev == identity_.st_dev &&
      file.st_ino == identity_.st_ino)
    unlink(path.c_str());
}

}  // namespace rnsign::agent
