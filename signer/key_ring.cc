#include "signer/key_ring.h"

#include <algorithm>
#include <ranges>

namespace rnsign {

absl::StatusOr<KeyRing> KeyRing::Create(KeySet keys, const KeyPolicies& policies,
                                        const KeyRing& previous) {
  KeyRing ring;
  for (NamedKey& named : keys.signing) RNSIGN_TRY(ring.Add(std::move(named), previous));
  for (PublishedKey& retired : keys.retired) RNSIGN_TRY(ring.Add(std::move(retired), nullptr));
  RNSIGN_TRY(ring.CheckEachCanSign());
  for (const auto& [name, policy] : policies) RNSIGN_TRY(ring.Apply(name, policy));
  RNSIGN_TRY(ring.CheckKids());
  RNSIGN_TRY(ring.CheckPurposes(previous));
  return ring;
}

absl::StatusOr<KeyRing> KeyRing::With(NamedKey key) const {
  KeyRing ring = *this;
  RNSIGN_TRY(ring.Add(std::move(key), {}));
  RNSIGN_TRY(ring.CheckKids());
  RNSIGN_TRY(ring.CheckPurposes({}));
  return ring;
}

absl::Status KeyRing::Add(NamedKey named, const KeyRing& previous) {
  PublishedKey published{.name = named.name,
                         .version = named.version,
                         .key = named.key.public_key(),
                         .dates = {DateOf(named.created), named.active_from},
                         .certificates = std::move(named.certificates)};
  std::shared_ptr<SigningKey> key = previous.Get(named.name, named.version);
  if (!key || key->public_key() != published.key)
    key = std::make_shared<SigningKey>(std::move(named));
  return Add(std::move(published), std::move(key));
}

absl::Status KeyRing::Add(PublishedKey published, std::shared_ptr<SigningKey> signing_key) {
  constexpr size_t kMaxNameBytes = 255;
  auto& [name, number, key, dates, certificates] = published;
  if (name.empty() || name.size() > kMaxNameBytes || !IsPrintable(name)) {
    return Invalid("the key name ", Quote(name), " is not 1 to ", kMaxNameBytes,
                   " bytes of printable UTF-8");
  }
  if (number == 0) return Invalid("versions of key ", Quote(name), " start at 1");
  auto& slot = families_[name].versions[number];
  if (slot) return absl::AlreadyExistsError(absl::StrCat(slot->Label(), " is loaded already"));
  slot = std::make_shared<KeyVersion>(name, number, key, Thumbprint(key), dates,
                                      std::move(certificates), std::move(signing_key));
  return absl::OkStatus();
}

absl::Status KeyRing::CheckEachCanSign() const {
  for (const auto& [name, family] : families_) {
    if (std::ranges::all_of(std::views::values(family.versions), &KeyVersion::is_retired))
      return Invalid("every version of key ", Quote(name), " is retired; add one that can sign");
  }
  return absl::OkStatus();
}

absl::Status KeyRing::Apply(const std::string& name, const KeyPolicy& policy) {
  // Passing over a misspelt name would leave the real key without its limits.
  const auto found = families_.find(name);
  if (found == families_.end())
    return Invalid("key ", Quote(name), " is configured, but has no file");
  KeyFamily& family = found->second;
  const absl::StatusOr<const KeyVersion*> active = family.Find(policy.active_version);
  RNSIGN_TRY(Annotate(active.status(), "active_version"));
  if ((*active)->is_retired())
    return Invalid("active_version: ", (*active)->Label(), " is retired; remove the setting");
  family.policy = policy;
  if (policy.purpose == Purpose::kBlind) return absl::OkStatus();
  // A version that will become active by itself is checked now, while someone is looking.
  for (std::optional<Date> date = DateNow(); date; date = family.NextActivation(*date)) {
    const KeyVersion& then = family.Active(*date);
    if (family.AlgorithmsOf(then).empty() && !policy.algorithms.empty())
      return family.Allows(then, policy.purpose, policy.algorithms.front());
  }
  return absl::OkStatus();
}

absl::Status KeyRing::CheckKids() const {
  for (const KeyFamily& family : std::views::values(families_)) {
    std::map<std::string_view, const KeyVersion*> owners;
    for (const auto& version : std::views::values(family.versions)) {
      const std::string& kid = family.KidOf(*version);
      const KeyVersion& owner = *owners.try_emplace(kid, version.get()).first->second;
      if (owner.fingerprint == version->fingerprint) continue;
      return Invalid(owner.Label(), " and version ", version->number,
                     " are different keys with the same \"kid\" ", Quote(kid),
                     ", so verifiers cannot tell them apart; change it in the newer one's JWK");
    }
  }
  return absl::OkStatus();
}

// Retired versions count, as verifiers still trust what a blind signer could forge under them.
absl::Status KeyRing::CheckPurposes(const KeyRing& previous) const {
  std::map<BigInt, std::pair<const KeyVersion*, Purpose>> uses;
  for (const KeyRing* ring : {this, &previous}) {
    for (const KeyFamily& family : std::views::values(ring->families_)) {
      for (const auto& version : std::views::values(family.versions)) {
        const Purpose purpose = family.policy.purpose;
        const auto [other, other_purpose] =
            uses.try_emplace(version->public_key.modulus(), version.get(), purpose).first->second;
        if (other_purpose == purpose) continue;
        return Invalid(other->Label(), " has the purpose ", NameOf(other_purpose), ", and ",
                       version->Label(), ring == this ? " has" : " is serving with",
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

const KeyVersion* KeyRing::FindVersion(std::string_view name, uint32_t version) const {
  const auto found = families_.find(name);
  const bool exists = found != families_.end() && found->second.versions.contains(version);
  return exists ? found->second.versions.at(version).get() : nullptr;
}

std::shared_ptr<SigningKey> KeyRing::Get(std::string_view name, uint32_t version) const {
  const KeyVersion* found = FindVersion(name, version);
  return found != nullptr ? found->signing_key : nullptr;
}

std::vector<KeyInfo> KeyRing::List() const {
  std::vector<KeyInfo> list;
  for (const KeyFamily& family : std::views::values(families_)) list.push_back(family.Describe());
  return list;
}

}  // namespace rnsign
