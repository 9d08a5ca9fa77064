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

// What these make gets the owner, the group and the readers of `model`, so that a server that reads
// the one can read the other, though root ran the command.
absl::Status AddFolderLike(const std::filesystem::path& model, const std::filesystem::path& path);
absl::Status SetPublicFileLike(const std::filesystem::path& model,
                               const std::filesystem::path& path, std::string_view contents);
// Fails if anything is at `path`. If everyone can read `model`, only the owner can read this.
absl::Status AddSecretFileLike(const std::filesystem::path& model,
                               const std::filesystem::path& path, ByteView contents);

}  // namespace rnsign
