#include "signer/key_folder.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "core/file.h"
#include "core/log.h"
#include "core/memory_lock.h"
#include "core/regular_file.h"
#include "core/text.h"
#include "signer/parallel.h"
#include "signer/platform.h"

namespace rnsign {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 10> kExtensions = {".pem", ".key", ".der", ".p8",   ".pk8",
                                                          ".p12", ".pfx", ".jwk", ".json", ".txt"};

using KeyFiles = std::map<std::pair<std::string, uint32_t>, fs::path>;

std::string Extension(const fs::path& file) {
  return absl::AsciiStrToLower(file.extension().native());
}

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// Unlike `LoadPrivateKey`, which takes the pipe that a user names, this never waits for a writer.
absl::StatusOr<PrivateKey> LoadFoundKey(const fs::path& file, const KeyFileOptions& options) {
  RNSIGN_ASSIGN(const SecretBytes contents, ReadRegularFile(file));
  absl::StatusOr<PrivateKey> key = ParsePrivateKey(contents, options);
  RNSIGN_TRY(Annotate(key.status(), absl::StrCat("key file ", Quote(file.native()))));
  return key;
}

// A text file is as likely to hold notes as a key, so it counts only if it loads.
bool IsKeyFile(const fs::path& file, const KeyFileOptions& options) {
  absl::Status status;
  if (std::ranges::count(kExtensions, Extension(file)) == 0) {
    status = Invalid(Quote(file.native()), ": key files end in ", absl::StrJoin(kExtensions, ", "));
  } else if (Extension(file) == ".txt") {
    status = LoadFoundKey(file, options).status();
  }
  if (!status.ok()) {
    const bool leads = status.message().starts_with(Quote(file.native()) + ":");
    Log(Severity::kWarning, leads ? "skipping " : "skipping a file: ", status.message());
  }
  return status.ok();
}

absl::Status Note(const std::string& name, uint32_t version, const fs::path& file,
                  KeyFiles& files) {
  const auto [entry, is_new] = files.try_emplace({name, version}, file);
  if (is_new) return absl::OkStatus();
  return Invalid(Quote(entry->second.native()), " and ", Quote(file.native()), " are both version ",
                 version, " of key ", Quote(name), "; remove one");
}

absl::Status NoteVersions(const fs::path& folder, const KeyFileOptions& options, KeyFiles& files) {
  RNSIGN_ASSIGN(const auto names, VisibleNames(folder));
  for (const std::string& name : names) {
    const fs::path file = folder / name;
    if (!IsKeyFile(file, options)) continue;
    uint32_t version = 0;
    if (!absl::SimpleAtoi(file.stem().native(), &version) || version == 0) {
      return Invalid(Quote(file.native()),
                     " must be named for its version, such as 1.pem or 2.pem");
    }
    RNSIGN_TRY(Note(folder.filename(), version, file, files));
  }
  return absl::OkStatus();
}

// A file that belongs to someone else, as in a Kubernetes volume, can be shared only by its group.
void WarnIfExposed(const fs::path& file, const struct stat& facts) {
  const mode_t strangers = facts.st_uid == geteuid() ? S_IRGRP | S_IROTH : S_IROTH;
  if ((facts.st_mode & strangers) == 0) return;
  Log(Severity::kWarning, "others can read the key file ", Quote(file.native()),
      "; make it private with chmod 600");
}

}  // namespace

absl::StatusOr<std::vector<NamedKey>> LoadKeyFolder(const fs::path& folder,
                                                    const KeyFileOptions& options) {
  WarnWhenLockingFails();
  RNSIGN_ASSIGN(const auto names, VisibleNames(folder));
  KeyFiles files;
  for (const std::string& name : names) {
    const fs::path entry = folder / name;
    if (IsFolder(entry)) {
      RNSIGN_TRY(NoteVersions(entry, options, files));
    } else if (IsKeyFile(entry, options)) {
      RNSIGN_TRY(Note(entry.stem(), 1, entry, files));
    }
  }
  if (files.empty()) {
    return absl::NotFoundError(absl::StrCat("there are no key files in ", Quote(folder.native()),
                                            "; make one with `rnsign keygen`"));
  }
  const std::vector<KeyFiles::value_type> listed(files.begin(), files.end());
  std::vector<absl::StatusOr<PrivateKey>> loaded(listed.size());
  ParallelFor(listed.size(), AvailableCores(),
              [&](size_t i) { loaded[i] = LoadFoundKey(listed[i].second, options); });
  std::vector<NamedKey> keys;
  for (size_t i = 0; i < listed.size(); ++i) {
    const auto& [id, file] = listed[i];
    RNSIGN_TRY(loaded[i].status());
    struct stat facts{};
    stat(file.c_str(), &facts);
    WarnIfExposed(file, facts);
    keys.push_back({id.first, id.second, *std::move(loaded[i]),
                    std::chrono::system_clock::from_time_t(facts.st_mtime)});
  }
  return keys;
}

}  // namespace rnsign
