#include "pki/issue/renewal.h"

#include <algorithm>
#include <set>

#include "pki/issue/extensions.h"
#include "pki/issue/name_limits.h"

namespace rnsign::issue {
namespace {

constexpr uint8_t kEveryKeyUsage = 0xff;

// OpenSSL still holds a certificate to Netscape's list of types.
x509::Purposes PurposesOfType(const x509::Extension& type, const x509::Purposes& others) {
  constexpr std::array kByBit = {oid::kClientAuth, oid::kServerAuth, oid::kEmailProtection,
                                 oid::kCodeSigning};
  der::Fault fault;
  const ByteView bits = AsBytes(der::Reader(type.value, fault).Take(der::kBitString).content);
  x509::Purposes purposes = others;
  std::erase(purposes, oid::kClientAuth);
  std::erase(purposes, oid::kServerAuth);
  for (size_t i = 0; i < kByBit.size() && bits.size() > 1; ++i) {
    if ((bits[1] << i & 0x80) != 0) purposes.emplace_back(kByBit.at(i));
  }
  return purposes;
}

}  // namespace

absl::StatusOr<x509::Usage> UsageOf(const x509::Certificate& old, const OldIssuer& issuer) {
  RNSIGN_TRY(issuer.fault);
  x509::Usage usage{.key_usage = old.claims.key_usage.value_or(kEveryKeyUsage)};
  RNSIGN_ASSIGN(usage.purposes, old.claims.ReadPurposes());
  if (!usage.purposes.empty())
    usage.purposes_are_critical = old.claims.Find(oid::kExtendedKeyUsage)->is_critical;
  std::vector<x509::Purposes> limits = issuer.purposes;
  if (const x509::Extension* type = old.claims.Find(oid::kNetscapeType))
    limits.push_back(PurposesOfType(*type, usage.purposes));
  for (const x509::Purposes& limit : limits) {
    if (usage.purposes.empty()) usage.purposes = limit;
    std::erase_if(usage.purposes,
                  [&](const std::string& each) { return std::ranges::count(limit, each) == 0; });
    if (usage.purposes.empty())
      return Invalid("its old chain or its Netscape type allowed none of its purposes");
  }
  return usage;
}

absl::StatusOr<x509::Usage> KeepUsage(const Terms& terms, const x509::Certificate& old,
                                      x509::Usage had, const Findings& findings) {
  for (const x509::Extension& extension : old.claims.extensions) {
    if (!extension.is_critical || IsOursToWrite(extension.oid)) continue;
    return Invalid("it would grant more without its critical extension ",
                   der::DescribeOid(extension.oid), "; name a profile to renew it so");
  }
  x509::Usage usage = std::move(had);
  RNSIGN_ASSIGN(const x509::Purposes listed, old.claims.ReadPurposes());
  for (const std::string& purpose : listed) {
    if (usage.Has(purpose)) continue;
    findings.Warn("it loses a purpose: its old chain or its Netscape type ruled out ",
                  x509::NamePurposes({purpose}));
  }
  absl::Status lost;
  std::erase_if(usage.purposes, [&](const std::string& purpose) {
    const absl::Status status = terms.authority.CheckPurpose(purpose);
    if (!status.ok()) findings.Warn("it loses a purpose: ", status.message());
    lost.Update(status);
    return !status.ok();
  });
  // With no purposes it would be good for any.
  if (usage.purposes.empty()) RNSIGN_TRY(lost);
  if (std::ranges::any_of(usage.purposes, der::HasLargeArc))
    return Invalid("one of its purposes has an arc of over 31 bits, which Go cannot read");
  return usage;
}

absl::Status KeepLifetime(const Terms& terms, const x509::Certificate& old, Draft& draft,
                          const Findings& findings) {
  const absl::Time start = terms.period.not_before, limit = terms.authority.not_after;
  const bool has_no_end = old.not_after == x509::kNoEnd;
  const absl::Time end = has_no_end ? x509::kNoEnd : start + (old.not_after - old.not_before);
  draft.period = {start, has_no_end ? end : std::min(end, limit)};
  if (end <= terms.now) return Invalid("its validity was too short to give again; give --hours");
  if (end <= limit) return absl::OkStatus();
  findings.Warn(
      "the CA's chain expires at ", TimeText(limit),
      has_no_end ? ", and it has no end" : ", so its validity is clamped to end then too");
  return absl::OkStatus();
}

absl::Status CheckCanEndLater(const Terms& terms, const x509::Certificate& old) {
  const std::optional<absl::Time>& fixed = terms.profile.lifetime.not_after;
  const absl::Time limit = fixed.value_or(terms.authority.not_after);
  if (limit > old.not_after) return absl::OkStatus();
  return Invalid(fixed ? "the job's certificates end at " : "the CA's chain expires at ",
                 TimeText(limit), ", so a renewal would end no later than it does");
}

bool StaysWithItsCa(const Terms& terms, const x509::Certificate& old) {
  const auto& ca = terms.authority.chain.front();
  return terms.is_recorded && ca->IsNamed(old.issuer) &&
         (old.AuthorityKeyId() == terms.authority.key_id || FindIssuer({ca}, old) != nullptr);
}

void KeepExtensions(const Profile& profile, const x509::Certificate& old, bool stays_with_ca,
                    Draft& draft) {
  for (const std::string_view id : {oid::kPolicies, oid::kCrlDistributionPoints,
                                    oid::kAuthorityInfoAccess, oid::kOcspNoCheck}) {
    const x509::Extension* extension = old.claims.Find(id);
    if (extension != nullptr && (stays_with_ca || id == oid::kOcspNoCheck) &&
        !IsGivenBy(profile, id) && std::ranges::count(draft.copied, id, &x509::Extension::oid) == 0)
      draft.copied.push_back(*extension);
  }
}

std::string FindGains(const x509::Certificate& old, const OldIssuer& issuer, const x509::Usage& had,
                      const Draft& draft) {
  std::vector<std::string> gains;
  if (draft.usage.purposes.empty() && !had.purposes.empty()) gains.emplace_back("every purpose");
  for (const std::string& purpose : draft.usage.purposes) {
    if (!x509::Covers(had.purposes, purpose))
      gains.push_back("the purpose " + x509::NamePurposes({purpose}));
  }
  if (const uint8_t bits = draft.usage.key_usage & ~had.key_usage; bits != 0)
    gains.push_back("the key usage " + x509::NameKeyUsages(bits));
  std::set<std::string> old_names;
  for (const x509::AltName& name : old.claims.names) old_names.insert(name.Canonical());
  for (const x509::AltName& name : draft.names) {
    if (!old_names.contains(name.Canonical())) gains.push_back("the name " + name.Quoted());
  }
  if (draft.subject != old.claims.subject)
    gains.push_back("the subject " + x509::QuoteName(draft.subject));
  if (issuer.constraints.empty()) return JoinSome(gains);

  std::vector<x509::AltName> names =
      ConstrainedInSubject(*x509::DistinguishedName::Read(draft.subject), draft);
  names.insert(names.begin(), draft.names.begin(), draft.names.end());
  for (const x509::AltName& name : names) {
    if (std::ranges::any_of(issuer.constraints,
                            [&](const auto& each) { return each.Forbids(name); }))
      gains.push_back(
          absl::StrCat("the name ", name.Quoted(), ", which its old CA could not issue"));
  }
  return JoinSome(gains);
}

}  // namespace rnsign::issue
