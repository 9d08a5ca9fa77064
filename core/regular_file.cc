#include "core/regular_file.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/text.h"

namespace rnsign {
namespace {

absl::Status CheckRegular(const struct stat& facts, std::string_view name) {
  if (S_ISREG(facts.st_mode)) return absl::OkStatus();
  const char* kind = S_ISFIFO(facts.st_mode)   ? "a named pipe (FIFO)"
                     : S_ISSOCK(facts.st_mode) ? "a socket"
                     : S_ISDIR(facts.st_mode)  ? "a folder"
                                               : "a device";
  return Invalid(name, " is ", kind, "; remove it, or put a regular file in its place");
}

}  // namespace

absl::StatusOr<SecretBytes> ReadRegularFile(const std::filesystem::path& path) {
  constexpr size_t kMaxBytes = 1 << 20;
  const std::string name = Quote(path.native());
  const auto cannot = [&](std::string_view action) {
    const int error = errno;
    return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", name));
  };
  // It is looked at before it is opened, because opening a device may set it going, and again
  // afterwards, because it may have been replaced in between.
  struct stat facts{};
  if (stat(path.c_str(), &facts) != 0) return cannot("open");
  RNSIGN_TRY(CheckRegular(facts, name));
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) return cannot("open");
  const absl::Cleanup close_it = [&] { close(descriptor); };
  if (fstat(descriptor, &facts) != 0) return cannot("read");
  RNSIGN_TRY(CheckRegular(facts, name));

  // Unlike `File::Read`, this fails on EAGAIN, which some of the kernel's own files give for ever.
  SecretBytes contents;
  for (SecretBytes buffer(4096); contents.size() <= kMaxBytes;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
    if (count < 0) return cannot("read");
    if (count == 0) return contents;
    contents.insert(contents.end(), buffer.begin(), buffer.begin() + count);
  }
  return Invalid(name, " is larger than the limit of 1 MiB");
}

}  // namespace rnsign
