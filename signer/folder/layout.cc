#include "signer/folder/layout.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include "core/file.h"
#include "core/log.h"
#include "core/regular_file.h"
#include "core/text.h"

namespace rnsign {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 10> kExtensions = {".pem", ".key", ".der", ".p8",   ".pk8",
                                                          ".p12", ".pfx", ".jwk", ".json", ".txt"};

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// A text file is as likely to hold notes as a key, so it counts only if it loads.
absl::Status CheckIsKeyFile(const fs::path& file, const KeyFileOptions& options) {
  if (!HasKeyExtension(file))
    return Invalid(Quote(file.native()), ": key files end in ", absl::StrJoin(kExtensions, ", "));
  if (Extension(file) != ".txt") return absl::OkStatus();
  RNSIGN_ASSIGN(const SecretBytes contents, ReadRegularFile(file));
  return Annotate(ParsePrivateKey(contents, options).status(),
                  absl::StrCat("key file ", Quote(file.native())));
}

bool MayBeRetiredText(const fs::path& file) {
  if (Extension(file) != ".txt" || !IsThere(DatesFileOf(file))) return false;
  const absl::StatusOr<SecretBytes> contents = ReadRegularFile(file);
  return contents.ok() && ParseKeyPair(*contents, {.allow_weak_keys = true}).ok();
}

void Skip(const fs::path& file, std::string_view why) {
  const bool leads = why.starts_with(Quote(file.native()) + ":");
  Log(Severity::kWarning, leads ? "skipping " : "skipping a file: ", why);
}

// Gives 0 if its name is no version.
uint32_t VersionInName(const fs::path& file) {
  uint32_t version = 0;
  return absl::SimpleAtoi(file.stem().native(), &version) ? version : 0;
}

// Calls `visit` with each file, and the name and version that it would have as a key.
template <class Visit>
absl::Status Walk(const fs::path& folder, std::optional<std::string_view> only, Visit visit) {
  RNSIGN_ASSIGN(const auto entries, VisibleNames(folder));
  for (const std::string& entry : entries) {
    const fs::path path = folder / entry;
    const bool is_folder = IsFolder(path);
    const std::string name = is_folder ? entry : path.stem().native();
    if (only && name != *only) continue;
    if (!is_folder) {
      RNSIGN_TRY(visit(name, 1, path));
      continue;
    }
    RNSIGN_ASSIGN(const auto files, VisibleNames(path));
    for (const std::string& file : files) RNSIGN_TRY(visit(name, VersionInName(file), path / file));
  }
  return absl::OkStatus();
}

class Listing {
 public:
  explicit Listing(const KeyFileOptions& options) : options_(options) {}

  absl::Status Add(const std::string& name, uint32_t version, const fs::path& file) {
    if (file.extension() == kDatesExtension || Extension(file) == kCertificateExtension) {
      companions_.emplace_back(Id(name, version), file);
      return absl::OkStatus();
    }
    if (const absl::Status status = CheckIsKeyFile(file, options_); !status.ok()) {
      if (version != 0 && MayBeRetiredText(file)) {
        retired_texts_.emplace_back(Id(name, version), file);
      } else {
        Skip(file, status.message());
      }
      return absl::OkStatus();
    }
    if (version == 0)
      return Invalid(Quote(file.native()),
                     " must be named for its version, such as 1.pem or 2.pem");
    const auto [entry, is_new] = versions_.try_emplace({name, version}, name, version, file);
    if (is_new) return absl::OkStatus();
    return Invalid(Quote(entry->second.key.native()), " and ", Quote(file.native()),
                   " are both version ", version, " of key ", Quote(name), "; remove one");
  }

  std::vector<VersionFiles> Finish() {
    // The dates may be those of another file, whose public key someone has noted beside it.
    for (const auto& [id, file] : retired_texts_) {
      if (!versions_.try_emplace(id, id.first, id.second, file).second)
        Skip(file, Quote(file.native()) + ": that version has a key file already");
    }
    for (const auto& [id, file] : companions_) {
      if (const char* problem = Attach(id, file))
        Skip(file, absl::StrCat(Quote(file.native()), ": ", problem));
    }
    const auto files = std::views::values(versions_);
    return {files.begin(), files.end()};
  }

 private:
  using Id = std::pair<std::string, uint32_t>;

  // Gives null, or why the file is of no use.
  const char* Attach(const Id& id, const fs::path& file) {
    const auto owner = versions_.find(id);
    const bool is_dates = file.extension() == kDatesExtension;
    if (owner == versions_.end() || (is_dates && file != DatesFileOf(owner->second.key)))
      return "there is no key file of that name beside it";
    if (is_dates) return nullptr;
    if (!owner->second.certificate.empty()) return "that version has a certificate file already";
    owner->second.certificate = file;
    return nullptr;
  }

  const KeyFileOptions& options_;
  std::map<Id, VersionFiles> versions_;
  std::vector<std::pair<Id, fs::path>> companions_, retired_texts_;
};

}  // namespace

std::string Extension(const fs::path& file) {
  return absl::AsciiStrToLower(file.extension().native());
}

bool HasKeyExtension(const fs::path& file) {
  return std::ranges::count(kExtensions, Extension(file)) > 0;
}

bool IsThere(const fs::path& path) {
  std::error_code error;
  const fs::file_type type = fs::symlink_status(path, error).type();
  return type != fs::file_type::not_found && error != std::errc::filename_too_long;
}

absl::StatusOr<std::vector<fs::path>> LinksThrough(const fs::path& folder, const fs::path& file) {
  constexpr int kMaxHops = 40;
  std::error_code ignored;
  const auto is_the_file = [&](const fs::path& path) {
    return path.filename() == file.filename() &&
           fs::equivalent(path.parent_path(), file.parent_path(), ignored);
  };
  std::vector<fs::path> links;
  RNSIGN_TRY(Walk(folder, std::nullopt, [&](const std::string&, uint32_t, const fs::path& entry) {
    fs::path hop = entry;
    for (int i = 0; i < kMaxHops && !is_the_file(hop) && fs::is_symlink(hop, ignored); ++i)
      hop = hop.parent_path() / fs::read_symlink(hop, ignored);
    if (hop != entry && is_the_file(hop) && HasKeyExtension(entry)) links.push_back(entry);
    return absl::OkStatus();
  }));
  return links;
}

absl::StatusOr<std::vector<VersionFiles>> ListKeyFolder(const fs::path& folder,
                                                        const KeyFileOptions& options,
                                                        std::optional<std::string_view> only) {
  Listing listing(options);
  RNSIGN_TRY(Walk(folder, only, std::bind_front(&Listing::Add, &listing)));
  return listing.Finish();
}

}  // namespace rnsign
