#include "server/key_loading.h"

#include <ranges>

#include "core/log.h"
#include "signer/key_folder.h"
#include "signer/key_ring.h"

namespace rnsign::server {
namespace {

void LogChanges(const KeyRing& before, const KeyRing& after) {
  for (const auto& [name, family] : after.families()) {
    for (const auto& [version, key] : family.versions) {
      if (before.Get(name, version) != key)
        Log(Severity::kInfo, "loaded ", key->Label(), ", ", key->public_key().bits(), " bits");
    }
  }
  for (const auto& [name, family] : before.families()) {
    for (const auto& [version, key] : family.versions) {
      if (!after.Get(name, version)) Log(Severity::kInfo, "removed ", key->Label());
    }
    const auto now = after.Find(name);
    if (now.ok() && (*now)->Active() != family.Active())
      Log(Severity::kInfo, (*now)->Active()->Label(), " is now active");
  }
}

void WarnOfIdleGrants(const std::vector<Grant>& grants, const KeyRing& keys) {
  for (const Grant& grant : grants) {
    for (const Identity& name : grant.identities) {
      if (name.text.find('*') != std::string::npos)
        Log(Severity::kWarning, "the caller ", Quote(grant.name), " is known by ", Quote(name.text),
            ", but a * there is no wildcard, and matches only itself; list each name");
    }
    for (const std::string& pattern : grant.keys) {
      const auto matches = [&](const std::string& name) { return Grant::Matches(pattern, name); };
      if (std::ranges::none_of(std::views::keys(keys.families()), matches))
        Log(Severity::kWarning, "the caller ", Quote(grant.name), " is granted ", Quote(pattern),
            ", which matches no key");
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<NamedKey>> ReadKeys(const Config& config) {
  RNSIGN_ASSIGN(const KeyFileOptions options, config.key_files.Load());
  return LoadKeyFolder(config.key_folder, options);
}

absl::Status InstallKeys(std::vector<NamedKey> keys, const Config& config, Signer& signer) {
  const std::shared_ptr<const KeyRing> before = signer.keys();
  RNSIGN_TRY(signer.SetKeys(std::move(keys), config.policies));
  LogChanges(*before, *signer.keys());
  WarnOfIdleGrants(config.grants, *signer.keys());
  return absl::OkStatus();
}

}  // namespace rnsign::server
