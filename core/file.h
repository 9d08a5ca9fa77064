// Files, with every error reported.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "core/bytes.h"
#include "core/secret.h"
#include "core/status.h"

namespace rnsign {

// An open file descriptor, and the name that its errors carry.
class File {
 public:
  static absl::StatusOr<File> OpenToRead(const std::filesystem::path& path);
  // Fails if anything is already at `path`.
  static absl::StatusOr<File> Create(const std::filesystem::path& path, mode_t mode);
  // The same for a folder, with mode 0700.
  static absl::StatusOr<File> CreateFolder(const std::filesystem::path& path);
  // To read, and to write at its end. It is made with `mode` if it is missing.
  static absl::StatusOr<File> OpenToAppend(const std::filesystem::path& path, mode_t mode = 0666);
  // The same for a new file in `folder`, which has no name and goes when it is closed.
  static absl::StatusOr<File> Temporary(const std::filesystem::path& folder);
  static File StandardInput();
  static File StandardOutput();

  // In quotes.
  const std::string& name() const { return name_; }

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  // Returns the front of `buffer` that was filled: empty at the end of the file.
  absl::StatusOr<ByteView> Read(MutableByteView buffer);
  // Gives fewer bytes only at the end of the file.
  absl::StatusOr<std::string> ReadAt(size_t offset, size_t bytes) const;
  absl::StatusOr<size_t> Size() const;
  // Whether `Read` would return at once, waiting that long for it to be so.
  bool Readable(int milliseconds) const;
  absl::Status Write(ByteView bytes);
  absl::Status Truncate(size_t bytes);
  absl::Status SetOwner(uid_t user, gid_t group);
  // Gives it the access control list of `model`, or none if that has none.
  absl::Status CopyAclFrom(const std::filesystem::path& model);
  absl::Status SetMode(mode_t mode);
  absl::Status Sync();
  // Writes all of the file system that holds it through to the disk.
  absl::Status SyncFileSystem();
  // Fails if another process has locked it. The lock lasts until it is closed.
  absl::Status Lock();
  // Waits for the other process instead.
  absl::Status AwaitLock();
  // Whether `path` still names this file.
  bool IsAt(const std::filesystem::path& path) const;
  // Some file systems report a full disk only here.
  absl::Status Close();

 private:
  File(int descriptor, std::string name, bool owned);
  static absl::StatusOr<File> Open(const std::filesystem::path& path, int flags, mode_t mode);
  absl::Status Error(std::string_view action) const;

  int descriptor_;
  std::string name_;
  bool owned_;
};

// What a folder holds, sorted, without hidden entries and a volume's lost+found.
absl::StatusOr<std::vector<std::string>> VisibleNames(const std::filesystem::path& folder);

// Reads a key or passphrase file, or a pipe, of at most 1 MiB.
absl::StatusOr<SecretBytes> ReadSmallFile(const std::filesystem::path& path);

// Writes a file with mode 0600 through to the disk. Never overwrites, and leaves nothing on
// failure.
absl::Status CreateSecretFile(const std::filesystem::path& path, ByteView contents);

// Renames a file unless something is at `to`. Gives false, and sets `errno`, if it could not.
bool MoveUnlessTaken(const std::filesystem::path& from, const std::filesystem::path& to);

// Writes `draft`, and moves it to `path` unless something is there. Readers never see a part.
absl::Status PublishFile(const std::filesystem::path& path, const std::filesystem::path& draft,
                         ByteView contents);

// Readers see the old contents or the new, never a part.
absl::Status ReplaceFile(const std::filesystem::path& path, ByteView contents);

}  // namespace rnsign
