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
  static File StandardInput();
  static File StandardOutput();

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  // Returns the front of `buffer` that was filled: empty at the end of the file.
  absl::StatusOr<ByteView> Read(MutableByteView buffer);
  // Whether `Read` would return at once, waiting that long for it to be so.
  bool Readable(int milliseconds) const;
  absl::Status Write(ByteView bytes);
  absl::Status Sync();
  // Some file systems report a full disk only here.
  absl::Status Close();

 private:
  File(int descriptor, std::string name, bool owned);
  absl::Status Error(std::string_view action) const;

  int descriptor_;
  std::string name_;
  bool owned_;
};

// Reads a key or passphrase file, or a pipe, of at most 1 MiB.
absl::StatusOr<SecretBytes> ReadSmallFile(const std::filesystem::path& path);

// Writes a file with mode 0600 through to the disk. Never overwrites, and leaves nothing on
// failure.
absl::Status CreateSecretFile(const std::filesystem::path& path, ByteView contents);

// Readers see the old contents or the new, never a part.
absl::Status ReplaceFile(const std::filesystem::path& path, ByteView contents);

}  // namespace rnsign
