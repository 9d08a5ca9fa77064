#include "signer/folder/editor.h"

#include <sys/stat.h>

#include <cerrno>

#include "core/log.h"
#include "core/text.h"

namespace rnsign {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDraftName = ".rnsign-draft";

mode_t FolderMode(mode_t model) { return (model & 03777) | S_IRWXU; }
mode_t PublicMode(mode_t model) { return (model & 0044) | 0600; }
mode_t SecretMode(mode_t model) { return (model & S_IROTH) != 0 ? 0600 : PublicMode(model); }

// `make` gives the draft, and `move` says whether it could give that its real name.
template <class Make, class Move>
absl::Status Commit(const fs::path& model, const fs::path& path, mode_t (*mode_like)(mode_t),
                    Make make, Move move) {
  const fs::path draft = path.parent_path() / kDraftName;
  const auto steps = [&]() -> absl::Status {
    struct stat facts{};
    if (stat(model.c_str(), &facts) != 0)
      return absl::ErrnoToStatus(errno, "cannot read " + Quote(model.native()));
    RNSIGN_ASSIGN(File folder, File::OpenToRead(path.parent_path()));
    RNSIGN_ASSIGN(File file, make(draft));
    if (!file.SetOwner(facts.st_uid, facts.st_gid).ok()) {
      file.SetOwner(static_cast<uid_t>(-1), facts.st_gid).IgnoreError();  // The group alone.
      Log(Severity::kWarning, Quote(path.native()), " could not get the owner and group of ",
          Quote(model.native()), "; see that the server can read it");
    }
    const mode_t mode = mode_like(facts.st_mode);
    if ((facts.st_mode & ~mode & S_IROTH) != 0) {
      Log(Severity::kWarning, "only its owner can read ", Quote(path.native()), ", unlike ",
          Quote(model.native()), "; see that the server can read it");
    } else {
      RNSIGN_TRY(file.CopyAclFrom(model));
    }
    RNSIGN_TRY(file.SetMode(mode));
    RNSIGN_TRY(file.Sync());
    RNSIGN_TRY(file.Close());
    if (!move(draft, path)) return absl::ErrnoToStatus(errno, "cannot rename " + file.name());
    return folder.Sync();
  };
  const absl::Status status = steps();
  if (!status.ok()) RemoveDraft(path.parent_path());
  return Annotate(status, "writing " + Quote(path.native()));
}

auto DraftOf(ByteView contents) {
  return [contents](const fs::path& draft) -> absl::StatusOr<File> {
    RNSIGN_ASSIGN(File file, File::Create(draft, 0600));
    RNSIGN_TRY(file.Write(contents));
    return file;
  };
}

bool MoveOver(const fs::path& from, const fs::path& to) {
  return std::rename(from.c_str(), to.c_str()) == 0;
}

}  // namespace

absl::StatusOr<File> LockKeyFolder(const fs::path& folder) {
  RNSIGN_ASSIGN(File lock, File::OpenToRead(folder));
  RNSIGN_TRY(lock.Lock());
  return lock;
}

void RemoveDraft(const fs::path& folder) {
  std::error_code ignored;
  fs::remove(folder / kDraftName, ignored);
}

absl::Status AddFolderLike(const fs::path& model, const fs::path& path) {
  return Commit(model, path, FolderMode, File::CreateFolder, MoveOver);
}

absl::Status SetPublicFileLike(const fs::path& model, const fs::path& path,
                               std::string_view contents) {
  return Commit(model, path, PublicMode, DraftOf(AsBytes(contents)), MoveOver);
}

absl::Status AddSecretFileLike(const fs::path& model, const fs::path& path, ByteView contents) {
  return Commit(model, path, SecretMode, DraftOf(contents), MoveUnlessTaken);
}

}  // namespace rnsign
