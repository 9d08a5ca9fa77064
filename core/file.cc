#include "core/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/random.h"
#include "core/text.h"

namespace rnsign {
namespace {

absl::Status SystemError(std::string_view action, std::string_view name) {
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot ", action, " ", name));
}

// Repeats a read or write that a signal interrupted, or that a non-blocking descriptor put off.
template <class Transfer>
ssize_t Persist(int descriptor, int16_t event, Transfer transfer) {
  while (true) {
    const ssize_t count = transfer();
    if (count >= 0 || (errno != EINTR && errno != EAGAIN)) return count;
    pollfd request{.fd = descriptor, .events = event, .revents = 0};
    poll(&request, 1, -1);
  }
}

std::filesystem::path DraftIn(const std::filesystem::path& folder) {
  return folder / absl::StrCat(".rnsign-", absl::Hex(RandomBelow(SIZE_MAX)));
}

// `move` gives the written draft its real name, and says whether it could.
template <class Move>
absl::Status WriteThroughDraft(const std::filesystem::path& path,
                               const std::filesystem::path& draft, ByteView contents, Move move) {
  const auto write_and_move = [&]() -> absl::Status {
    RNSIGN_ASSIGN(File file, File::Create(draft, 0666));
    RNSIGN_TRY(file.Write(contents));
    RNSIGN_TRY(file.Close());
    return move() ? absl::OkStatus() : SystemError("rename", file.name());
  };
  absl::Status status = write_and_move();
  if (status.ok()) return status;
  unlink(draft.c_str());
  return Annotate(status, absl::StrCat(Quote(path.native()), " was not written"));
}

}  // namespace

File::File(int descriptor, std::string name, bool owned)
    : descriptor_(descriptor), name_(std::move(name)), owned_(owned) {}

File::File(File&& other) noexcept
    : File(other.descriptor_, std::move(other.name_), std::exchange(other.owned_, false)) {}

File::~File() { Close().IgnoreError(); }

absl::StatusOr<File> File::Open(const std::filesystem::path& path, int flags, mode_t mode) {
  std::string name = Quote(path.native());
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor < 0) return SystemError((flags & O_EXCL) != 0 ? "create" : "open", name);
  return File(descriptor, std::move(name), /*owned=*/true);
}

absl::StatusOr<File> File::OpenToRead(const std::filesystem::path& path) {
  return Open(path, O_RDONLY, 0);
}

absl::StatusOr<File> File::Create(const std::filesystem::path& path, mode_t mode) {
  return Open(path, O_WRONLY | O_CREAT | O_EXCL, mode);
}

absl::StatusOr<File> File::CreateFolder(const std::filesystem::path& path) {
  if (mkdir(path.c_str(), 0700) != 0) return SystemError("create", Quote(path.native()));
  return Open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
}

absl::StatusOr<File> File::OpenToAppend(const std::filesystem::path& path, mode_t mode) {
  return Open(path, O_RDWR | O_CREAT | O_APPEND, mode);
}

absl::StatusOr<File> File::Temporary(const std::filesystem::path& folder) {
  const std::filesystem::path path = DraftIn(folder);
  absl::StatusOr<File> file = Open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND, 0600);
  if (file.ok()) unlink(path.c_str());
  return file;
}

File File::StandardInput() { return {STDIN_FILENO, "standard input", /*owned=*/false}; }
File File::StandardOutput() { return {STDOUT_FILENO, "standard output", /*owned=*/false}; }

absl::Status File::Error(std::string_view action) const { return SystemError(action, name_); }

absl::StatusOr<ByteView> File::Read(MutableByteView buffer) {
  const ssize_t count =
      Persist(descriptor_, POLLIN, [&] { return read(descriptor_, buffer.data(), buffer.size()); });
  if (count < 0) return Error("read");
  return buffer.first(count);
}

absl::StatusOr<std::string> File::ReadAt(size_t offset, size_t bytes) const {
  std::string text(bytes, '\0');
  size_t filled = 0;
  while (filled < bytes) {
    const ssize_t count = Persist(descriptor_, POLLIN, [&] {
      return pread(descriptor_, &text[filled], bytes - filled, static_cast<off_t>(offset + filled));
    });
    if (count < 0) return Error("read");
    if (count == 0) break;
    filled += count;
  }
  text.resize(filled);
  return text;
}

absl::StatusOr<size_t> File::Size() const {
  struct stat facts{};
  if (fstat(descriptor_, &facts) != 0) return Error("read");
  return facts.st_size;
}

bool File::Readable(int milliseconds) const {
  pollfd request{.fd = descriptor_, .events = POLLIN, .revents = 0};
  return poll(&request, 1, milliseconds) > 0;
}

absl::Status File::Write(ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t count = Persist(descriptor_, POLLOUT,
                                  [&] { return write(descriptor_, bytes.data(), bytes.size()); });
    if (count < 0) return Error("write");
    bytes = bytes.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status File::SetOwner(uid_t user, gid_t group) {
  return fchown(descriptor_, user, group) == 0 ? absl::OkStatus() : Error("set the owner of");
}

absl::Status File::CopyAclFrom(const std::filesystem::path& model) {
  constexpr const char* kAcl = "system.posix_acl_access";
  const auto has_none = [] { return errno == ENODATA || errno == ENOTSUP; };
  std::string acl(size_t{64} << 10, '\0');  // No attribute is longer.
  const ssize_t bytes = getxattr(model.c_str(), kAcl, acl.data(), acl.size());
  const bool is_copied = bytes >= 0
                             ? fsetxattr(descriptor_, kAcl, acl.data(), bytes, 0) == 0
                             : has_none() && (fremovexattr(descriptor_, kAcl) == 0 || has_none());
  return is_copied ? absl::OkStatus() : Error("set the access control list of");
}

absl::Status File::SetMode(mode_t mode) {
  return fchmod(descriptor_, mode) == 0 ? absl::OkStatus() : Error("set the mode of");
}

absl::Status File::Sync() { return fsync(descriptor_) == 0 ? absl::OkStatus() : Error("write"); }

absl::Status File::SyncFileSystem() {
  return syncfs(descriptor_) == 0 ? absl::OkStatus() : Error("write");
}

absl::Status File::Truncate(size_t bytes) {
  return ftruncate(descriptor_, static_cast<off_t>(bytes)) == 0 ? absl::OkStatus() : Error("write");
}

absl::Status File::Lock() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  if (errno != EWOULDBLOCK) return Error("lock");
  return absl::FailedPreconditionError(absl::StrCat(name_, " is in use by another job"));
}

absl::Status File::AwaitLock() {
  while (flock(descriptor_, LOCK_EX) != 0) {
    if (errno != EINTR) return Error("lock");
  }
  return absl::OkStatus();
}

bool File::IsAt(const std::filesystem::path& path) const {
  struct stat own{}, named{};
  return fstat(descriptor_, &own) == 0 && lstat(path.c_str(), &named) == 0 &&
         own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

absl::Status File::Close() {
  if (std::exchange(owned_, false) && close(descriptor_) != 0) return Error("write");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> VisibleNames(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error)) {
    std::string name = it->path().filename();
    if (!name.starts_with('.') && name != "lost+found") names.push_back(std::move(name));
  }
  if (error)
    return absl::ErrnoToStatus(error.value(), "cannot read the folder " + Quote(folder.native()));
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<SecretBytes> ReadSmallFile(const std::filesystem::path& path) {
  constexpr size_t kMaxBytes = 1 << 20;
  RNSIGN_ASSIGN(File file, File::OpenToRead(path));
  SecretBytes contents;
  for (SecretBytes buffer(4096); contents.size() <= kMaxBytes;) {
    RNSIGN_ASSIGN(const ByteView chunk, file.Read(buffer));
    if (chunk.empty()) return contents;
    contents.insert(contents.end(), chunk.begin(), chunk.end());
  }
  return Invalid(Quote(path.native()), " is larger than the limit of 1 MiB");
}

absl::Status CreateSecretFile(const std::filesystem::path& path, ByteView contents) {
  RNSIGN_ASSIGN(File file, File::Create(path, 0600));
  absl::Status status = file.Write(contents);
  if (status.ok()) status = file.Sync();
  status.Update(file.Close());
  if (!status.ok()) unlink(path.c_str());
  return status;
}

bool MoveUnlessTaken(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS lacks that flag.
  return errno == EINVAL && link(from.c_str(), to.c_str()) == 0 && unlink(from.c_str()) == 0;
}

absl::Status PublishFile(const std::filesystem::path& path, const std::filesystem::path& draft,
                         ByteView contents) {
  return WriteThroughDraft(path, draft, contents, [&] { return MoveUnlessTaken(draft, path); });
}

absl::Status ReplaceFile(const std::filesystem::path& path, ByteView contents) {
  const std::filesystem::path draft = DraftIn(path.parent_path());
  return WriteThroughDraft(path, draft, contents,
                           [&] { return rename(draft.c_str(), path.c_str()) == 0; });
}

}  // namespace rnsign
