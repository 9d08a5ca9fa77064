#include "server/key_loading.h"

#include <ranges>

#include "core/keys/token_key.h"
#include "core/log.h"
#include "signer/folder/stored_version.h"
#include "signer/key_ring.h"

namespace rnsign::server {
namespace {

void LogVersion(const KeyFamily& family, const KeyVersion& version) {
  if (version.is_retired()) return Log(Severity::kInfo, version.Label(), " is retired");
  const size_t primes = version.signing_key->private_key().prime_count();
  const std::optional<Date>& start = version.dates.active_from;
  Log(Severity::kInfo, "loaded ", version.Label(), ", ", version.public_key.bits(), " bits",
      primes > 2 ? absl::StrCat(", ", primes, " primes") : "",
      start && start > DateNow() && family.StateOf(version) == VersionState::kPending
          ? ", pending until " + TimeText(*start)
          : "");
}

void LogChanges(const KeyFamily& before, const KeyFamily& after) {
  for (const auto& [number, was] : before.versions) {
    const KeyVersion* is = after.Find(number).value_or(nullptr);
    if (is == nullptr || is->fingerprint != was->fingerprint) continue;
    if (after.KidOf(*is) != before.KidOf(*was)) {
      Log(Severity::kWarning, is->Label(), " now has the \"kid\" ", Quote(after.KidOf(*is)),
          "; its tokens with ", Quote(before.KidOf(*was)), " no longer match the JWK Set");
    }
  }
  const Date now = DateNow();
  const KeyVersion& active = after.Active(now);
  if (active.signing_key == before.Active(now).signing_key) return;
  Log(Severity::kInfo, active.Label(), " is now active");
  if (after.policy.active_version == 0 && active.number < before.Active(now).number) {
    Log(Severity::kWarning, "key ", Quote(active.name), " has gone back from version ",
        before.Active(now).number, " to ", active.number, "; is its folder an old copy?");
  }
  if (after.policy.publish && !before.versions.contains(active.number)) {
    Log(Severity::kWarning, active.Label(),
        " signs as soon as it is published, so verifiers that "
        "keep the JWK Set may reject its tokens for a while");
  }
}

void LogChanges(const KeyRing& before, const KeyRing& after) {
  for (const auto& [name, family] : after.families()) {
    for (const auto& [number, version] : family.versions) {
      const KeyVersion* was = before.FindVersion(name, number);
      if (was == nullptr || was->signing_key != version->signing_key) LogVersion(family, *version);
    }
  }
  for (const auto& [name, family] : before.families()) {
    for (const auto& [number, version] : family.versions) {
      if (after.FindVersion(name, number) == nullptr)
        Log(Severity::kInfo, "removed ", version->Label());
    }
    if (const auto now = after.Find(name); now.ok()) LogChanges(family, **now);
  }
}

void WarnOfVersions(const KeyFamily& family) {
  const uint32_t pinned = family.policy.active_version;
  const Date now = DateNow();
  if (const KeyVersion& active = family.Active(now); pinned == 0 && active.dates.active_from > now)
    Log(Severity::kWarning, active.Label(), " signs before its time, as no other version can");
  for (const auto& [number, version] : family.versions) {
    if (version->is_retired()) continue;
    if (pinned != 0 && number > pinned && version->dates.active_from) {
      Log(Severity::kWarning, version->Label(), " does not become active at ",
          TimeText(*version->dates.active_from), " while the key has active_version = ", pinned);
    }
    if (HasExpired(version->certificates))
      Log(Severity::kWarning, version->Label(), " has a certificate that has expired");
  }
}

// With no list of algorithms, only a call shows which is wanted, and the signer warns then.
void WarnOfLabels(const KeyFamily& family) {
  const KeyPolicy& policy = family.policy;
  const std::vector<Algorithm> wanted =
      policy.purpose == Purpose::kBlind ? std::vector{kTokenAlgorithm} : policy.algorithms;
  for (const auto& key : std::views::values(family.versions)) {
    const JwkLabels& labels = key->public_key.labels();
    for (const std::string& objection : labels.Objections(KeyOperation::kSign, wanted))
      Log(Severity::kWarning, key->Label(), ": ", objection);
    if (!policy.keep_kid && !labels.kid.empty() && labels.kid != key->fingerprint) {
      Log(Severity::kWarning, key->Label(),
          ": its thumbprint is used in place of its JWK's \"kid\" ", Quote(labels.kid),
          "; choose with keep_kid = true or false in the key's table");
    }
  }
  const auto has_kid = [](const auto& version) {
    return !version.second->public_key.labels().kid.empty();
  };
  if (policy.keep_kid.value_or(false) && std::ranges::none_of(family.versions, has_kid)) {
    Log(Severity::kWarning, "key ", Quote(family.name()),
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
    const std::array lists{grant.keys, grant.public_keys};
    for (const std::string& pattern : std::views::join(lists)) {
      const auto matches = [&](const std::string& name) { return Grant::Matches(pattern, name); };
      if (std::ranges::none_of(std::views::keys(keys.families()), matches))
        Log(Severity::kWarning, "the caller ", Quote(grant.name), " is granted ", Quote(pattern),
            ", which matches no key");
    }
  }
}

void WarnOfPublishing(const Config& config) {
  const auto policies = std::views::values(config.keys.policies);
  const bool is_any_published = std::ranges::any_of(policies, &KeyPolicy::publish);
  if (is_any_published && config.server.jwks_listen.empty())
    Log(Severity::kWarning, "a key has publish = true, but without jwks_listen nothing serves it");
  if (!is_any_published && !config.server.jwks_listen.empty())
    Log(Severity::kWarning, "jwks_listen serves nothing, as no [keys.NAME] has publish = true");
}

}  // namespace

absl::Status FoundKeys::CheckCertificates(const std::set<std::string>& tolerated) const {
  for (const std::string& error : certificate_errors) {
    if (!tolerated.contains(error)) return Invalid(error);
  }
  return absl::OkStatus();
}

absl::StatusOr<FoundKeys> ReadKeys(const Config& config) {
  RNSIGN_ASSIGN(const KeyFileOptions options, config.keys.files.Load());
  RNSIGN_ASSIGN(std::vector<StoredVersion> versions, ReadVersions(config.keys.folder, options));
  FoundKeys found;
  for (const StoredVersion& stored : versions) {
    if (stored.certificate_error.ok()) continue;
    if (stored.files.HasCertificateAtTopOf(config.keys.folder)) {
      Log(Severity::kWarning, "skipping a file: ", stored.certificate_error.message());
    } else {
      found.certificate_errors.emplace(stored.certificate_error.message());
    }
  }
  found.set = ToKeySet(std::move(versions));
  return found;
}

absl::Status InstallKeys(KeySet keys, const Config& config, Signer& signer) {
  const std::shared_ptr<const KeyRing> before = signer.keys();
  RNSIGN_TRY(signer.SetKeySet(std::move(keys), config.keys.policies));
  const std::shared_ptr<const KeyRing> after = signer.keys();
  LogChanges(*before, *after);
  for (const KeyFamily& family : std::views::values(after->families())) {
    WarnOfLabels(family);
    WarnOfVersions(family);
  }
  WarnOfIdleGrants(config.grants, *after);
  WarnOfPublishing(config);
  return absl::OkStatus();
}

void LogActivations(const KeyRing& keys, Date since, Date now) {
  for (const KeyFamily& family : std::views::values(keys.families())) {
    if (const KeyVersion& active = family.Active(now); &active != &family.Active(since))
      Log(Severity::kInfo, active.Label(), " is now active");
  }
}

}  // namespace rnsign::server
