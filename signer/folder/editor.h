// Changes a key folder one whole file at a time. Each is written under a hidden name, which readers
// skip, and reaches the disk under its real name before the next is begun. So whenever the process
// or the power ends, the folder is as it was after some step.
#pragma once

#include "core/file.h"

namespace rnsign {

// Fails if another command is changing the folder. Everything below needs this lock to be held.
absl::StatusOr<File> LockKeyFolder(const std::filesystem::path& folder);

// Removes what a command that was killed has left in `folder`.
void RemoveDraft(const std::filesystem::path& folder);

// What these make gets the owner and the group of `model`, so that a server that reads the one can
// read the other, though root ran the command. A file is open to that group only if `model` is open
// to it and to nobody else.
absl::Status AddFolderLike(const std::filesystem::path& model, const std::filesystem::path& path);
// Fails if anything is at `path`.
absl::Status AddFileLike(const std::filesystem::path& model, const std::filesystem::path& path,
                         ByteView contents);
absl::Status SetFileLike(const std::filesystem::path& model, const std::filesystem::path& path,
                         ByteView contents);

}  // namespace rnsign
