#include "core/file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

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

}  // namespace

File::File(int descriptor, std::string name, bool owned)
    : descriptor_(descriptor), name_(std::move(name)), owned_(owned) {}

File::File(File&& other) noexcept
    : File(other.descriptor_, std::move(other.name_), std::exchange(other.owned_, false)) {}

File::~File() { Close().IgnoreError(); }

absl::StatusOr<File> File::OpenToRead(const std::filesystem::path& path) {
  std::string name = Quote(path.native());
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return SystemError("open", name);
  return File(descriptor, std::move(name), /*owned=*/true);
}

absl::StatusOr<File> File::Create(const std::filesystem::path& path, mode_t mode) {
  std::string name = Quote(path.native());
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) return SystemError("create", name);
  return File(descriptor, std::move(name), /*owned=*/true);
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

absl::Status File::Sync() { return fsync(descriptor_) == 0 ? absl::OkStatus() : Error("write"); }

absl::Status File::Close() {
  if (std::exchange(owned_, false) && close(descriptor_) != 0) return Error("write");
  return absl::OkStatus();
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

absl::Status ReplaceFile(const std::filesystem::path& path, ByteView contents) {
  const auto draft =
      path.parent_path() / absl::StrCat(".rnsign-", absl::Hex(RandomBelow(SIZE_MAX)));
  const auto write_and_rename = [&]() -> absl::Status {
    RNSIGN_ASSIGN(File file, File::Create(draft, 0666));
    RNSIGN_TRY(file.Write(contents));
    RNSIGN_TRY(file.Close());
    if (rename(draft.c_str(), path.c_str()) == 0) return absl::OkStatus();
    return SystemError("rename", Quote(draft.native()));
  };
  const absl::Status status = write_and_rename();
  if (!status.ok()) unlink(draft.c_str());
  return Annotate(status, absl::StrCat(Quote(path.native()), " was not written"));
}

}  // namespace rnsign
