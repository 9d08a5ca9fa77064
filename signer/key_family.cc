#include "signer/key_family.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/keys/public_jwk.h"
#include "core/keys/token_key.h"
#include "core/log.h"

namespace rnsign {

const KeyVersion& KeyFamily::Active(Date now) const {
  if (policy.active_version != 0) return *versions.at(policy.active_version);
  // If all that can sign are still to come, as on a machine whose clock is behind, the lowest does.
  const KeyVersion* active = nullptr;
  for (const auto& version : std::views::reverse(std::views::values(versions))) {
    if (version->is_retired()) continue;
    active = version.get();
    if (version->dates.active_from <= now) break;
  }
  RNSIGN_CHECK(active != nullptr);
  return *active;
}

std::optional<Date> KeyFamily::NextActivation(Date now) const {
  if (policy.active_version != 0) return std::nullopt;
  std::optional<Date> next;
  for (auto later = versions.upper_bound(Active(now).number); later != versions.end(); ++later) {
    const KeyVersion& version = *later->second;
    if (!version.is_retired() && (!next || version.dates.active_from < next))
      next = version.dates.active_from;
  }
  return next;
}

absl::StatusOr<const KeyVersion*> KeyFamily::Find(uint32_t version, Date now) const {
  if (version == 0) return &Active(now);
  if (const auto found = versions.find(version); found != versions.end())
    return found->second.get();
  return absl::NotFoundError(absl::StrCat("key ", Quote(name()), " has no version ", version));
}

VersionState KeyFamily::StateOf(const KeyVersion& version, Date now) const {
  if (version.is_retired()) return VersionState::kRetired;
  const uint32_t active = Active(now).number;
  if (version.number == active) return VersionState::kActive;
  return version.number > active ? VersionState::kPending : VersionState::kSuperseded;
}

std::vector<Algorithm> KeyFamily::AlgorithmsOf(const KeyVersion& version) const {
  if (policy.purpose == Purpose::kBlind) return {};
  if (policy.algorithms.empty()) return version.public_key.algorithms();
  std::vector<Algorithm> algorithms = policy.algorithms;
  std::erase_if(algorithms, [&](Algorithm each) { return !version.public_key.Allows(each).ok(); });
  return algorithms;
}

absl::Status KeyFamily::Allows(const KeyVersion& version, Purpose purpose,
                               Algorithm algorithm) const {
  const auto denied = [&](const auto&... why) {
    return absl::PermissionDeniedError(absl::StrCat("key ", Quote(name()), why...));
  };
  if (purpose != policy.purpose) {
    return denied(purpose == Purpose::kBlind ? " does not have the purpose blind"
                                             : " makes only blind signatures");
  }
  if (version.is_retired()) {
    return absl::FailedPreconditionError(absl::StrCat(version.Label(),
                                                      " is retired, and never signs; version ",
                                                      Active().number, " is the active one"));
  }
  if (purpose == Purpose::kBlind) return absl::OkStatus();
  if (!AlgorithmFromNumber(static_cast<int>(algorithm))) return Invalid("unknown algorithm");
  if (!policy.algorithms.empty() && std::ranges::count(policy.algorithms, algorithm) == 0)
    return denied(" is limited to ", JoinNames(policy.algorithms, " and "));
  const absl::Status fits = version.public_key.Allows(algorithm);
  return fits.ok() ? fits : Annotate(fits, version.Label());
}

void KeyFamily::WarnOfLabels(const KeyVersion& version, Algorithm algorithm) const {
  if (policy.purpose == Purpose::kBlind) algorithm = kTokenAlgorithm;
  const unsigned bit = 1U << static_cast<unsigned>(algorithm);
  // Reading first keeps the threads that sign from writing to one cache line.
  if ((version.algorithms_seen & bit) != 0 || (version.algorithms_seen.fetch_or(bit) & bit) != 0)
    return;
  for (const std::string& objection :
       version.public_key.labels().Objections(KeyOperation::kSign, {{algorithm}}))
    Log(Severity::kWarning, version.Label(), " is asked to sign, but ", objection);
}

const std::string& KeyFamily::KidOf(const KeyVersion& version) const {
  const std::string& own = version.public_key.labels().kid;
  return policy.keep_kid.value_or(false) && !own.empty() ? own : version.fingerprint;
}

std::string KeyFamily::JwkOf(const KeyVersion& version) const {
  return PublicJwk(version.public_key, KidOf(version), AlgorithmsOf(version), version.certificates);
}

std::string KeyFamily::Jwks(Date now) const {
  const KeyVersion& active = Active(now);
  std::vector<std::string> jwks = {JwkOf(active)};
  std::set<std::string_view> kids = {KidOf(active)};
  for (const auto& other : std::views::values(versions)) {
    // Two versions may hold one key, and verifiers refuse a `kid` that comes twice.
    if (kids.insert(KidOf(*other)).second) jwks.push_back(JwkOf(*other));
  }
  return JwkSet(jwks);
}

KeyInfo KeyFamily::Describe(Date now) const {
  const KeyVersion& active = Active(now);
  KeyInfo info{.name = name(),
               .active_version = active.number,
               .bits = active.public_key.bits(),
               .algorithms = AlgorithmsOf(active),
               .purpose = policy.purpose};
  for (const auto& [number, version] : versions) {
    info.versions.push_back(number);
    info.version_details.push_back({number, StateOf(*version, now), version->public_key.bits(),
                                    KidOf(*version), version->dates});
  }
  return info;
}

absl::StatusOr<PublicKeyInfo> KeyFamily::Publish(uint32_t version, Date now) const {
  RNSIGN_ASSIGN(const KeyVersion* found, Find(version, now));
  const bool is_blind = policy.purpose == Purpose::kBlind;
  return PublicKeyInfo{.pem = found->public_key.Pem(),
                       .key_version = found->number,
                       .bits = found->public_key.bits(),
                       .jwk = JwkOf(*found),
                       .jwks = Jwks(now),
                       .key_fingerprint = found->fingerprint,
                       .token_key = is_blind ? TokenKey(found->public_key).value_or("") : "",
                       .certificate_pem = ChainPem(found->certificates),
                       .state = StateOf(*found, now)};
}

}  // namespace rnsign
