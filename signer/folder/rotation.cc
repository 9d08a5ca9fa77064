#include "signer/folder/rotation.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "core/log.h"
#include "core/regular_file.h"
#include "signer/folder/dates.h"
#include "signer/folder/editor.h"
#include "signer/key_ring.h"

namespace rnsign {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<StoredVersion>> ReadVersionsOf(const StoredKey& key) {
  const auto only =
      key.checks_whole_folder ? std::nullopt : std::optional<std::string_view>(key.name);
  RNSIGN_ASSIGN(std::vector<StoredVersion> versions, ReadVersions(key.folder, key.options, only));
  for (const StoredVersion& stored : versions) {
    if (stored.certificate_error.ok() || stored.files.HasCertificateAtTopOf(key.folder)) continue;
    Log(Severity::kWarning, "a server may refuse to reload, and so to take this change: ",
        stored.certificate_error.message());
  }
  std::erase_if(versions, [&](const StoredVersion& each) { return each.files.name != key.name; });
  if (versions.empty()) return NoSuchKey(key.folder, key.name);
  return versions;
}

// A key's versions, which no other command changes meanwhile.
struct LockedKey {
  static absl::StatusOr<LockedKey> Open(const StoredKey& key) {
    RNSIGN_ASSIGN(File lock, LockKeyFolder(key.folder));
    RNSIGN_ASSIGN(auto versions, ReadVersionsOf(key));
    RNSIGN_ASSIGN(const KeyRing ring,
                  KeyRing::Create(ToKeySet(versions), {{key.name, key.policy}}));
    return LockedKey{std::move(lock), std::move(versions), ring.families().at(key.name)};
  }

  const StoredVersion& Stored(uint32_t version) const {
    return *std::ranges::find(versions, version,
                              [](const auto& each) { return each.files.version; });
  }

  File lock;
  std::vector<StoredVersion> versions;
  KeyFamily family;
};

void RemoveDrafts(const StoredKey& key) {
  RemoveDraft(key.folder);
  RemoveDraft(key.folder / key.name);
}

absl::Status WriteVersion(const StoredKey& key, const fs::path& model, const fs::path& file,
                          const VersionDates& dates, ByteView contents) {
  RemoveDrafts(key);
  const bool needs_folder = !IsThere(file.parent_path());
  absl::Status status =
      needs_folder ? AddFolderLike(key.folder, file.parent_path()) : absl::OkStatus();
  if (status.ok()) status = SetPublicFileLike(model, DatesFileOf(file), FormatDates(dates));
  if (status.ok()) status = AddSecretFileLike(model, file, contents);
  // A key that has got its name stays, as a server may have loaded it.
  if (status.ok() || IsThere(file))
    return Annotate(status, absl::StrCat("version ", file.stem().native(),
                                         " is there, but may not have reached the disk"));
  std::error_code ignored;
  fs::remove(DatesFileOf(file), ignored);
  if (needs_folder) fs::remove(file.parent_path(), ignored);
  return status;
}

void WarnOfRotation(const LockedKey& locked, const KeyVersion& model, const NewVersion& added) {
  const KeyFamily& family = locked.family;
  if (family.policy.active_version != 0) {
    Log(Severity::kWarning, "the configuration has active_version = ", family.policy.active_version,
        ", so version ", added.version, " does not become active until that setting is removed");
  }
  for (const auto& version : std::views::values(family.versions)) {
    if (version->is_retired() || version->dates.active_from <= DateNow()) continue;
    Log(Severity::kWarning, version->Label(), " is still pending",
        version->dates.active_from >= added.active_from ? ", and now never becomes active" : "",
        "; if it is not wanted, retire it");
  }
  if (family.policy.algorithms.empty() &&
      model.public_key.algorithms().size() < kAlgorithms.size()) {
    Log(Severity::kWarning, model.Label(), " signs only ",
        JoinNames(model.public_key.algorithms(), " and "), ", and version ", added.version,
        " has no such limit; to keep it, set algorithms in the key's table");
  }
  if (!model.certificates.empty()) {
    Log(Severity::kWarning, model.Label(), " has a certificate; put one for version ",
        added.version, " in ",
        Quote(fs::path(added.key_file).replace_extension(kCertificateExtension).native()),
        ", or once it is active, tokens that ask for x5c fail and PKCS#11 programs find no "
        "certificate");
  }
}

// A passphrase that has opened nothing may be mistyped, and a folder has only one.
absl::Status CheckPassphrase(const StoredKey& key, const fs::path& model) {
  if (!key.options.passphrase) return absl::OkStatus();
  if (!LoadPrivateKey(model, {.allow_weak_keys = true}).ok()) return absl::OkStatus();
  if (!key.checks_whole_folder) {
    RNSIGN_TRY(Annotate(ReadVersions(key.folder, key.options).status(),
                        "the folder does not load with that passphrase"));
  }
  Log(Severity::kWarning, "unlike ", Quote(model.native()),
      ", the new version is encrypted; see that the server has the passphrase");
  return absl::OkStatus();
}

// Only a JWK keeps a `kid`. DER stays DER for the other programs that read the file, and PEM keeps
// the certificates that stood beside the key.
absl::StatusOr<std::string> PublicKeyFile(const PublicKey& key, const fs::path& file) {
  if (key.labels() != JwkLabels()) return LabelledJwk(key) + "\n";
  if (Extension(file) == ".der") return key.Der();
  RNSIGN_ASSIGN(const SecretBytes contents, ReadRegularFile(file));
  return key.Pem() + ChainPem(ParseCertificateChain(contents, key).value_or(CertificateChain()));
}

// Gives what to warn of once the file has been replaced, if anything.
std::string OtherCopy(const LockedKey& locked, const StoredVersion& stored) {
  const fs::path& file = stored.files.key;
  std::error_code ignored;
  if (fs::is_symlink(file, ignored)) return Quote(fs::canonical(file, ignored).native());
  if (fs::hard_link_count(file, ignored) > 1) return "another hard link to that file";
  for (const StoredVersion& other : locked.versions) {
    if (&other != &stored && other.private_key && other.published.key == stored.published.key)
      return Quote(other.files.key.native());
  }
  return "";
}

}  // namespace

absl::StatusOr<NewVersion> Rotate(const StoredKey& key, const RotationTerms& terms) {
  RNSIGN_ASSIGN(const LockedKey locked, LockedKey::Open(key));
  const uint32_t highest = locked.versions.back().files.version;
  if (highest == std::numeric_limits<uint32_t>::max())
    return Invalid(VersionLabel(key.name, highest), " has the highest number that a version can");
  const fs::path file = key.folder / key.name / absl::StrCat(highest + 1, ".pem");
  if (const fs::path stale = fs::path(file).replace_extension(kCertificateExtension);
      IsThere(stale))
    return Invalid(Quote(stale.native()), " would not fit the new version; remove it first");

  const auto newest_first = std::views::reverse(std::views::values(locked.family.versions));
  const KeyVersion& model = **std::ranges::find(newest_first, false, &KeyVersion::is_retired);
  const fs::path& model_file = locked.Stored(model.number).files.key;
  RNSIGN_TRY(CheckPassphrase(key, model_file));
  const size_t model_bits = 8 * model.public_key.bytes();
  const size_t bits = terms.bits.value_or(model_bits);
  const size_t model_primes = model.signing_key->private_key().prime_count();
  const size_t primes =
      terms.primes.value_or(bits == model_bits ? std::min(model_primes, MostPrimesFor(bits)) : 2);
  RNSIGN_ASSIGN(const SecretBytes contents, GenerateKeyFile(bits, key.options, primes));
  RNSIGN_ASSIGN(PrivateKey fresh, ParsePrivateKey(contents, key.options));
  RNSIGN_TRY(KeyRing::Create({{{key.name, highest + 1, std::move(fresh)}}},
                             {{key.name, {.algorithms = key.policy.algorithms}}})
                 .status());

  // Rounding never shortens a delay, and no delay means now.
  const Date now = DateNow();
  const auto rounding = std::chrono::seconds(terms.delay.count() > 0 ? 1 : 0);
  NewVersion added{highest + 1, file, now + terms.delay + rounding};
  RNSIGN_TRY(WriteVersion(key, model_file, file, {.created = now, .active_from = added.active_from},
                          contents));
  WarnOfRotation(locked, model, added);
  return added;
}

absl::StatusOr<fs::path> Retire(const StoredKey& key, uint32_t version) {
  RNSIGN_ASSIGN(const LockedKey locked, LockedKey::Open(key));
  RNSIGN_ASSIGN(const KeyVersion* found, locked.family.Find(version));
  if (locked.family.StateOf(*found) == VersionState::kActive) {
    const std::optional<Date> next = locked.family.NextActivation();
    return absl::FailedPreconditionError(
        absl::StrCat(found->Label(), " is the active version, and cannot be retired",
                     key.policy.active_version != 0 ? " while active_version names it"
                     : next ? " before another takes over, at " + TimeText(*next)
                            : "; add another with `rnsign rotate` first"));
  }
  const StoredVersion& stored = locked.Stored(found->number);
  const fs::path& file = stored.files.key;
  RemoveDrafts(key);
  if (!stored.private_key) return file;
  RNSIGN_ASSIGN(const std::vector<fs::path> links, LinksThrough(key.folder, file));
  if (!links.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        Quote(links.front().native()), " is a link to ", Quote(file.native()),
        ", and would lose its private key too; remove it, or put a copy in its place"));
  }

  // The private key goes only for a file that is known to give verifiers the same key.
  RNSIGN_ASSIGN(const std::string public_key, PublicKeyFile(stored.published.key, file));
  RNSIGN_ASSIGN(const PublicKey reread, ParsePublicKey(AsBytes(public_key), key.options));
  RNSIGN_CHECK(reread == stored.published.key &&
               reread.labels().kid == stored.published.key.labels().kid);

  const std::string other_copy = OtherCopy(locked, stored);
  VersionDates dates = stored.published.dates;
  dates.retired = dates.retired.value_or(DateNow());
  RNSIGN_TRY(SetPublicFileLike(file, DatesFileOf(file), FormatDates(dates)));
  RNSIGN_TRY(
      Annotate(SetPublicFileLike(file, file, public_key),
               found->Label() + " is retired, but run this again to remove its private key"));
  if (!other_copy.empty()) Log(Severity::kWarning, "the private key is still in ", other_copy);
  return file;
}

}  // namespace rnsign
