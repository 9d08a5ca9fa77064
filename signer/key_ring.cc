#include "signer/key_ring.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/keys/public_jwk.h"
#include "core/keys/token_key.h"
#include "core/log.h"

namespace rnsign {

absl::StatusOr<std::shared_ptr<SigningKey>> KeyFamily::Find(uint32_t version) const {
  if (version == 0) return Active();
  if (const auto found = versions.find(version); found != versions.end()) return found->second;
  return absl::NotFoundError(
      absl::StrCat("key ", Quote(Active()->name()), " has no version ", version));
}

const std::shared_ptr<SigningKey>& KeyFamily::Active() const {
  return policy.active_version == 0 ? versions.rbegin()->second
                                    : versions.at(policy.active_version);
}

std::vector<Algorithm> KeyFamily::AlgorithmsOf(const SigningKey& key) const {
  if (policy.purpose == Purpose::kBlind) return {};
  if (policy.algorithms.empty()) return key.public_key().algorithms();
  std::vector<Algorithm> algorithms = policy.algorithms;
  std::erase_if(algorithms, [&](Algorithm each) { return !key.public_key().Allows(each).ok(); });
  return algorithms;
}

absl::Status KeyFamily::Allows(const SigningKey& key, Purpose purpose, Algorithm algorithm) const {
  const auto denied = [&](const auto&... why) {
    return absl::PermissionDeniedError(absl::StrCat("key ", Quote(key.name()), why...));
  };
  if (purpose != policy.purpose) {
    return denied(purpose == Purpose::kBlind ? " does not have the purpose blind"
                                             : " makes only blind signatures");
  }
  if (purpose == Purpose::kBlind) return absl::OkStatus();
  if (!AlgorithmFromNumber(static_cast<int>(algorithm))) return Invalid("unknown algorithm");
  if (!policy.algorithms.empty() && std::ranges::count(policy.algorithms, algorithm) == 0)
    return denied(" is limited to ", JoinNames(policy.algorithms, " and "));
  const absl::Status fits = key.public_key().Allows(algorithm);
  return fits.ok() ? fits : Annotate(fits, key.Label());
}

void KeyFamily::WarnOfLabels(const SigningKey& key, Algorithm algorithm) const {
  if (policy.purpose == Purpose::kBlind) algorithm = kTokenAlgorithm;
  VersionLabels& version = *labels.at(key.version());
  const unsigned bit = 1U << static_cast<unsigned>(algorithm);
  // Reading first keeps the threads that sign from writing to one cache line.
  if ((version.algorithms_seen & bit) != 0 || (version.algorithms_seen.fetch_or(bit) & bit) != 0)
    return;
  for (const std::string& objection : version.jwk.Objections(KeyOperation::kSign, {{algorithm}}))
    Log(Severity::kWarning, key.Label(), " is asked to sign, but ", objection);
}

const std::string& KeyFamily::KidOf(const SigningKey& key) const {
  const std::string& own = LabelsOf(key).kid;
  return policy.keep_kid.value_or(false) && !own.empty() ? own : key.fingerprint();
}

KeyInfo KeyFamily::Describe() const {
  const SigningKey& active = *Active();
  const auto numbers = std::views::keys(versions);
  return {.name = active.name(),
          .versions = {numbers.begin(), numbers.end()},
          .active_version = active.version(),
          .bits = active.public_key().bits(),
          .algorithms = AlgorithmsOf(active),
          .purpose = policy.purpose};
}

absl::StatusOr<PublicKeyInfo> KeyFamily::Publish(uint32_t version) const {
  RNSIGN_ASSIGN(const auto key, Find(version));
  const auto jwk_of = [&](const SigningKey& each) {
    return PublicJwk(each.public_key(), KidOf(each), AlgorithmsOf(each));
  };
  std::vector<std::string> jwks = {jwk_of(*Active())};
  std::set<std::string_view> kids = {KidOf(*Active())};
  for (const auto& other : std::views::values(versions)) {
    // Two versions may hold one key, and verifiers refuse a `kid` that comes twice.
    if (kids.insert(KidOf(*other)).second) jwks.push_back(jwk_of(*other));
  }
  const bool is_blind = policy.purpose == Purpose::kBlind;
  return PublicKeyInfo{.pem = key->public_key().Pem(),
                       .key_version = key->version(),
                       .bits = key->public_key().bits(),
                       .jwk = jwk_of(*key),
                       .jwks = JwkSet(jwks),
                       .key_fingerprint = key->fingerprint(),
                       .token_key = is_blind ? TokenKey(key->public_key()).value_or("") : ""};
}

absl::StatusOr<KeyRing> KeyRing::Create(std::vector<NamedKey> keys, const KeyPolicies& policies,
                                        const KeyRing& previous) {
  KeyRing ring;
  for (NamedKey& named : keys) {
    JwkLabels labels = named.key.public_key().labels();
    std::shared_ptr<SigningKey> key = previous.Get(named.name, named.version);
    if (!key || key->public_key() != named.key.public_key())
      key = std::make_shared<SigningKey>(std::move(named));
    RNSIGN_TRY(ring.Add(std::move(key), std::move(labels)));
  }
  for (const auto& [name, policy] : policies) RNSIGN_TRY(ring.Apply(name, policy));
  RNSIGN_TRY(ring.CheckKids());
  RNSIGN_TRY(ring.CheckPurposes(previous));
  return ring;
}

absl::StatusOr<KeyRing> KeyRing::With(NamedKey key) const {
  KeyRing ring = *this;
  JwkLabels labels = key.key.public_key().labels();
  RNSIGN_TRY(ring.Add(std::make_shared<SigningKey>(std::move(key)), std::move(labels)));
  RNSIGN_TRY(ring.CheckKids());
  RNSIGN_TRY(ring.CheckPurposes({}));
  return ring;
}

absl::Status KeyRing::Add(std::shared_ptr<SigningKey> key, JwkLabels labels) {
  constexpr size_t kMaxNameBytes = 255;
  if (key->name().empty() || key->name().size() > kMaxNameBytes || !IsPrintable(key->name())) {
    return Invalid("the key name ", Quote(key->name()), " is not 1 to ", kMaxNameBytes,
                   " bytes of printable UTF-8");
  }
  if (key->version() == 0) return Invalid("versions of key ", Quote(key->name()), " start at 1");
  KeyFamily& family = families_[key->name()];
  auto& slot = family.versions[key->version()];
  if (slot) return absl::AlreadyExistsError(absl::StrCat(key->Label(), " is loaded already"));
  family.labels[key->version()] = std::make_shared<VersionLabels>(std::move(labels));
  slot = std::move(key);
  return absl::OkStatus();
}

absl::Status KeyRing::Apply(const std::string& name, const KeyPolicy& policy) {
  // Passing over a misspelt name would leave the real key without its limits.
  const auto found = families_.find(name);
  if (found == families_.end())
    return Invalid("key ", Quote(name), " is configured, but has no file");
  KeyFamily& family = found->second;
  RNSIGN_TRY(Annotate(family.Find(policy.active_version).status(), "active_version"));
  family.policy = policy;
  if (policy.purpose == Purpose::kSign && family.AlgorithmsOf(*family.Active()).empty())
    return family.Allows(*family.Active(), policy.purpose, policy.algorithms.front());
  return absl::OkStatus();
}

absl::Status KeyRing::CheckKids() const {
  for (const KeyFamily& family : std::views::values(families_)) {
    std::map<std::string_view, const SigningKey*> owners;
    for (const auto& key : std::views::values(family.versions)) {
      const std::string& kid = family.KidOf(*key);
      const SigningKey& owner = *owners.try_emplace(kid, key.get()).first->second;
      if (owner.fingerprint() == key->fingerprint()) continue;
      return Invalid(owner.Label(), " and version ", key->version(),
                     " are different keys with the same \"kid\" ", Quote(kid),
                     ", so verifiers cannot tell them apart; change it in the newer one's JWK");
    }
  }
  return absl::OkStatus();
}

absl::Status KeyRing::CheckPurposes(const KeyRing& previous) const {
  std::map<BigInt, std::pair<const SigningKey*, Purpose>> uses;
  for (const KeyRing* ring : {this, &previous}) {
    for (const KeyFamily& family : std::views::values(ring->families_)) {
      for (const auto& key : std::views::values(family.versions)) {
        const Purpose purpose = family.policy.purpose;
        const auto [other, other_purpose] =
            uses.try_emplace(key->public_key().modulus(), key.get(), purpose).first->second;
        if (other_purpose == purpose) continue;
        return Invalid(other->Label(), " has the purpose ", NameOf(other_purpose), ", and ",
                       key->Label(), ring == this ? " has" : " is serving with",
                       " the same modulus and the purpose ", NameOf(purpose),
                       "; a blind key must be a key of its own");
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<const KeyFamily*> KeyRing::Find(std::string_view name) const {
  if (name.empty()) return Invalid("no key is named");
  if (const auto found = families_.find(name); found != families_.end()) return &found->second;
  return absl::NotFoundError(absl::StrCat("there is no key ", Quote(name)));
}

std::shared_ptr<SigningKey> KeyRing::Get(std::string_view name, uint32_t version) const {
  const auto found = families_.find(name);
  const bool exists = found != families_.end() && found->second.versions.contains(version);
  return exists ? found->second.versions.at(version) : nullptr;
}

std::vector<KeyInfo> KeyRing::List() const {
  std::vector<KeyInfo> list;
  for (const KeyFamily& family : std::views::values(families_)) list.push_back(family.Describe());
  return list;
}

}  // namespace rnsign
