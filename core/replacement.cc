#include "core/replacement.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"

namespace rnsign {

namespace fs = std::filesystem;

// The draft has a fixed name, so that it can serve as the lock, and so that the next writer reuses
// the one that a killed writer left.
absl::StatusOr<Replacement> Replacement::Begin(const fs::path& path) {
  const std::string name = Quote(path.native());
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot write " + name);
  if (path == "-" || !target.has_filename() ||
      (fs::exists(fs::symlink_status(target, error)) && !fs::is_regular_file(target, error)))
    return Invalid(name, " must be a regular file, so that it can be written all at once");
  const fs::path draft_path =
      target.parent_path() / absl::StrCat(".", target.filename().native(), ".rnsign-draft");
  while (true) {
    if (fs::is_symlink(draft_path, error))
      return Invalid(Quote(draft_path.native()), " is a link, and is in the way of ", name);
    // A killed writer may have given it the mode of a read-only file.
    fs::permissions(draft_path, fs::perms::owner_write, fs::perm_options::add, error);
    absl::StatusOr<File> draft = File::OpenToAppend(draft_path);
    RNSIGN_TRY(Annotate(draft.status(), name + " was not written"));
    RNSIGN_TRY(draft->AwaitLock());
    if (!draft->IsAt(draft_path)) continue;  // The writer before us has renamed or removed it.
    RNSIGN_TRY(draft->Truncate(0));
    return Replacement(target, draft_path, *std::move(draft));
  }
}

Replacement::Replacement(Replacement&& other) noexcept
    : Replacement(std::move(other.path_), std::exchange(other.draft_path_, {}),
                  std::move(other.draft_)) {}

Replacement::~Replacement() {
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
}

absl::Status Replacement::Blame(const absl::Status& status) const {
  return status.ok() ? status : Annotate(status, Quote(path_.native()) + " was not written");
}

absl::Status Replacement::Write(std::string_view bytes) {
  return Blame(draft_.Write(AsBytes(bytes)));
}

absl::Status Replacement::Commit() {
  if (struct stat old{}; stat(path_.c_str(), &old) == 0) {
    if (!draft_.SetOwner(old.st_uid, old.st_gid).ok())
      draft_.SetOwner(static_cast<uid_t>(-1), old.st_gid).IgnoreError();
    RNSIGN_TRY(Blame(draft_.SetMode(old.st_mode & 0777)));
    RNSIGN_TRY(Blame(draft_.CopyAclFrom(path_)));
  }
  RNSIGN_TRY(Blame(draft_.Sync()));
  if (rename(draft_path_.c_str(), path_.c_str()) != 0)
    return Blame(absl::ErrnoToStatus(errno, "cannot rename " + draft_.name()));
  draft_path_.clear();
  RNSIGN_ASSIGN(File folder, File::OpenToRead(path_.parent_path()));
  return folder.Sync();
}

}  // namespace rnsign
