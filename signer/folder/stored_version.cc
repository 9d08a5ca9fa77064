#include "signer/folder/stored_version.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory_lock.h"
#include "core/regular_file.h"
#include "core/text.h"
#include "signer/folder/dates.h"
#include "signer/parallel.h"
#include "signer/platform.h"

namespace rnsign {
namespace {

namespace fs = std::filesystem;

// `kind` names the file in the errors of `parse`.
template <class Parse>
auto ParseFile(std::string_view kind, const fs::path& file, Parse parse)
    -> decltype(parse(ByteView())) {
  RNSIGN_ASSIGN(const SecretBytes contents, ReadRegularFile(file));
  auto parsed = parse(contents);
  RNSIGN_TRY(Annotate(parsed.status(), absl::StrCat(kind, " ", Quote(file.native()))));
  return parsed;
}

// The dates are written before the key file that they describe, and so are read after it.
absl::StatusOr<StoredVersion> ReadVersion(const VersionFiles& files,
                                          const KeyFileOptions& options) {
  const auto parse_key = [&](ByteView file) { return ParseKeyPair(file, options); };
  RNSIGN_ASSIGN(KeyPair pair, ParseFile("key file", files.key, parse_key));
  StoredVersion stored{.files = files,
                       .published = {files.name, files.version, std::move(pair.public_key)},
                       .private_key = std::move(pair.private_key)};
  if (const fs::path dates = DatesFileOf(files.key); IsThere(dates)) {
    RNSIGN_ASSIGN(stored.published.dates, ParseFile("dates file", dates, ParseDates));
  }
  if (files.certificate.empty()) return stored;
  auto chain = ParseFile("certificate file", files.certificate, [&](ByteView file) {
    return ParseCertificateChain(file, stored.published.key);
  });
  stored.certificate_error = chain.status();
  stored.published.certificates = std::move(chain).value_or(CertificateChain());
  return stored;
}

void WarnOfPrivateKey(const StoredVersion& stored, const struct stat& facts) {
  const std::string file = Quote(stored.files.key.native());
  // A file that belongs to someone else, as in a Kubernetes volume, can be shared only by its
  // group.
  const mode_t strangers = facts.st_uid == geteuid() ? S_IRGRP | S_IROTH : S_IROTH;
  if ((facts.st_mode & strangers) != 0)
    Log(Severity::kWarning, "others can read the key file ", file,
        "; make it private with chmod 600");
  if (stored.is_retired())
    Log(Severity::kWarning, file,
        " is retired and still holds its private key; `rnsign retire` removes it, but if this is a "
        "new key, delete ",
        Quote(DatesFileOf(stored.files.key).native()));
}

}  // namespace

absl::StatusOr<std::vector<StoredVersion>> ReadVersions(const fs::path& folder,
                                                        const KeyFileOptions& options,
                                                        std::optional<std::string_view> only) {
  WarnWhenLockingFails();
  RNSIGN_ASSIGN(const std::vector<VersionFiles> listed, ListKeyFolder(folder, options, only));
  if (listed.empty()) return NoSuchKey(folder, only);
  std::vector<absl::StatusOr<StoredVersion>> loaded(listed.size());
  ParallelFor(listed.size(), AvailableCores(),
              [&](size_t i) { loaded[i] = ReadVersion(listed[i], options); });
  std::vector<StoredVersion> versions;
  for (size_t i = 0; i < listed.size(); ++i) {
    RNSIGN_ASSIGN(StoredVersion stored, std::move(loaded[i]));
    // An old public key may be put there for verifiers. A newest one is the wrong file.
    const bool is_newest = i + 1 == listed.size() || listed[i + 1].name != listed[i].name;
    if (is_newest && !stored.private_key && !stored.published.dates.retired) {
      return Invalid("key file ", Quote(stored.files.key.native()),
                     ": it holds a public key, and signing needs the private key");
    }
    struct stat facts{};
    stat(stored.files.key.c_str(), &facts);
    if (stored.private_key) WarnOfPrivateKey(stored, facts);
    std::optional<Date>& created = stored.published.dates.created;
    created = created.value_or(FromUnixTime(facts.st_mtime));
    versions.push_back(std::move(stored));
  }
  return versions;
}

absl::Status NoSuchKey(const fs::path& folder, std::optional<std::string_view> name) {
  return absl::NotFoundError(
      absl::StrCat(name ? "there is no key " + Quote(*name) : "there are no key files", " in ",
                   Quote(folder.native()), "; make one with `rnsign keygen`"));
}

KeySet ToKeySet(std::vector<StoredVersion> versions) {
  KeySet keys;
  for (StoredVersion& stored : versions) {
    if (stored.private_key && !stored.is_retired()) {
      auto& [name, version, key, dates, certificates] = stored.published;
      keys.signing.push_back({name, version, *std::move(stored.private_key),
                              dates.created.value_or(Date()), dates.active_from,
                              std::move(certificates)});
    } else {
      keys.retired.push_back(std::move(stored.published));
    }
  }
  return keys;
}

}  // namespace rnsign
