#include "client/agent/catalog.h"

#include <algorithm>

#include "core/mutex.h"
#include "core/text.h"
#include "signer/parallel.h"

namespace rnsign::agent {
namespace {

// So that a distant server's thousand keys do not take a thousand round trips.
constexpr size_t kQueriesAtOnce = 16;
constexpr size_t kQueriesForEachThread = 4;

std::vector<OfferedVersion> Choose(const Catalog& catalog, const std::vector<KeyInfo>& keys) {
  std::vector<OfferedVersion> chosen;
  for (const KeyInfo& key : keys) {
    if (key.purpose != Purpose::kSign) continue;
    if (!catalog.names.empty() && !catalog.names.contains(key.name)) continue;
    chosen.push_back({key.name, &key, {.key_version = catalog.version}});
    if (!catalog.has_all_versions) continue;
    for (const uint32_t number : key.versions)
      chosen.push_back({absl::StrCat(key.name, "/", number), &key, {.key_version = number}});
  }
  return chosen;
}

// Leaves out the versions that are retired, or that have gone since they were listed.
absl::Status FetchPublicKeys(Client& signer, std::vector<OfferedVersion>& versions) {
  Mutex mutex;
  absl::Status failure;
  const size_t threads = std::min(kQueriesAtOnce, CeilDiv(versions.size(), kQueriesForEachThread));
  ParallelFor(versions.size(), threads, [&](size_t i) {
    if (const MutexLock lock(mutex); !failure.ok()) return;
    auto found = signer.GetPublicKey(versions[i].key->name, versions[i].version.key_version);
    if (found.ok()) {
      versions[i].version = *std::move(found);
    } else if (!absl::IsNotFound(found.status()) && !absl::IsPermissionDenied(found.status())) {
      const MutexLock lock(mutex);
      failure = found.status();
    }
  });
  std::erase_if(versions, [](const OfferedVersion& offered) {
    return offered.version.pem.empty() || offered.version.state == VersionState::kRetired;
  });
  return failure;
}

absl::Status CheckSigns(Client& signer, const std::vector<KeyInfo>& keys, const std::string& name,
                        uint32_t version) {
  const absl::StatusOr<PublicKeyInfo> found = signer.GetPublicKey(name, version);
  RNSIGN_TRY(Annotate(found.status(), "--key " + Quote(name)));
  const auto key = std::ranges::find(keys, name, &KeyInfo::name);
  const auto refusal = [&](std::string_view reason) {
    return absl::FailedPreconditionError(absl::StrCat("key ", Quote(name), reason));
  };
  if (key == keys.end()) return refusal(" is not among those that the server lists");
  if (key->purpose == Purpose::kBlind) return refusal(" makes only blind signatures");
  if (key->is_read_only) return refusal(" is granted to this caller only to be read");
  if (found->state == VersionState::kRetired)
    return refusal(absl::StrCat(" version ", version, " is retired"));
  return absl::OkStatus();
}

}  // namespace

absl::Status Catalog::Allows(const pkcs11::KeyReference& key) const {
  if ((names.empty() || names.contains(key.name)) && (version == 0 || key.version == version))
    return absl::OkStatus();
  return absl::PermissionDeniedError("this agent's --key and --key-version leave it out");
}

absl::StatusOr<Listing> Catalog::Read(Client& signer) const {
  RNSIGN_ASSIGN(const std::vector<KeyInfo> keys, signer.ListKeys());
  std::vector<OfferedVersion> versions = Choose(*this, keys);
  RNSIGN_TRY(FetchPublicKeys(signer, versions));
  return Listing::Of(versions);
}

absl::StatusOr<size_t> Catalog::CountPrivateKeys(Client& signer) const {
  RNSIGN_ASSIGN(const std::vector<KeyInfo> keys, signer.ListKeys());
  for (const std::string& name : names) RNSIGN_TRY(CheckSigns(signer, keys, name, version));
  RNSIGN_ASSIGN(const Listing listing, Read(signer));
  if (!names.empty() || listing.private_keys == 0) RNSIGN_TRY(listing.flaw);
  if (listing.private_keys > 0) return listing.private_keys;
  return absl::FailedPreconditionError(
      keys.empty() ? "no key is granted to this caller; check the server's grants"
                   : "there is no key to sign with: each is blind, or granted only to be read");
}

}  // namespace rnsign::agent
