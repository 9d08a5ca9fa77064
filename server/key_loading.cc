#include "server/key_loading.h"

#include <ranges>

#include "core/keys/token_key.h"
#include "core/log.h"
#include "signer/key_folder.h"
#include "signer/key_ring.h"

namespace rnsign::server {
namespace {

void LogChanges(const KeyRing& before, const KeyRing& after) {
  for (const auto& [name, family] : after.families()) {
    for (const auto& [version, key] : family.versions) {
      if (before.Get(name, version) == key) continue;
      const size_t primes = key->private_key().prime_count();
      Log(Severity::kInfo, "loaded ", key->Label(), ", ", key->public_key().bits(), " bits",
          primes > 2 ? absl::StrCat(", ", primes, " primes") : "");
    }
  }
  for (const auto& [name, family] : before.families()) {
    for (const auto& [version, key] : family.versions) {
      if (!after.Get(name, version)) Log(Severity::kInfo, "removed ", key->Label());
      if (after.Get(name, version) != key) continue;
      if (const std::string& kid = after.families().at(name).KidOf(*key);
          kid != family.KidOf(*key)) {
        Log(Severity::kWarning, key->Label(), " now has the \"kid\" ", Quote(kid),
            "; its tokens with ", Quote(family.KidOf(*key)), " no longer match the JWK Set");
      }
    }
    const auto now = after.Find(name);
    if (now.ok() && (*now)->Active() != family.Active())
      Log(Severity::kInfo, (*now)->Active()->Label(), " is now active");
  }
}

// With no list of algorithms, only a call shows which is wanted, and the signer warns then.
void WarnOfLabels(const KeyFamily& family) {
  const KeyPolicy& policy = family.policy;
  const std::vector<Algorithm> wanted =
      policy.purpose == Purpose::kBlind ? std::vector{kTokenAlgorithm} : policy.algorithms;
  for (const auto& key : std::views::values(family.versions)) {
    const JwkLabels& labels = family.LabelsOf(*key);
    for (const std::string& objection : labels.Objections(KeyOperation::kSign, wanted))
      Log(Severity::kWarning, key->Label(), ": ", objection);
    if (!policy.keep_kid && !labels.kid.empty() && labels.kid != key->fingerprint()) {
      Log(Severity::kWarning, key->Label(),
          ": its thumbprint is used in place of its JWK's \"kid\" ", Quote(labels.kid),
          "; choose with keep_kid = true or false in the key's table");
    }
  }
  const auto has_kid = [](const auto& version) { return !version.second->jwk.kid.empty(); };
  if (policy.keep_kid.value_or(false) && std::ranges::none_of(family.labels, has_kid)) {
    Log(Severity::kWarning, "key ", Quote(family.Active()->name()),
        " has keep_kid, but no version is a JWK with a \"kid\" that is a string in UTF-8, so "
        "thumbprints are used");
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
  const std::shared_ptr<const KeyRing> after = signer.keys();
  LogChanges(*before, *after);
  for (const KeyFamily& family : std::views::values(after->families())) WarnOfLabels(family);
  WarnOfIdleGrants(config.grants, *after);
  return absl::OkStatus();
}

}  // namespace rnsign::server
