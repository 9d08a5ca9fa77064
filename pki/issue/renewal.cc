#include "pki/issue/renewal.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "pki/issue/extensions.h"

namespace rnsign::issue {
namespace {

constexpr uint8_t kEveryKeyUsage = 0xff;

}  // namespace

absl::StatusOr<x509::Usage> UsageOf(const x509::Certificate& old, const x509::Certificate& issuer) {
  x509::Usage usage{.key_usage = old.claims.key_usage.value_or(kEveryKeyUsage)};
  RNSIGN_ASSIGN(usage.purposes, old.claims.ReadPurposes());
  const absl::StatusOr<x509::Purposes> limit = issuer.claims.ReadPurposes();
  RNSIGN_TRY(Annotate(limit.status(), "the old CA"));
  if (!usage.purposes.empty())
    usage.purposes_are_critical = old.claims.Find(oid::kExtendedKeyUsage)->is_critical;
  // Some verifiers let a CA for any purpose issue for all.
  if (limit->empty() || std::ranges::count(*limit, oid::kAnyPurpose) > 0) return usage;
  if (usage.purposes.empty()) usage.purposes = *limit;
  std::erase_if(usage.purposes,
                [&](const std::string& each) { return !x509::Covers(*limit, each); });
  if (usage.purposes.empty()) return Invalid("the old CA could issue for none of its purposes");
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
  if (!old.claims.key_usage) {
    const bool only_signs = usage.Has(oid::kTimeStamping);
    usage.key_usage = only_signs ? x509::kDigitalSignature : terms.profile.usage.key_usage;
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

void ReportGains(const x509::Certificate& old, const x509::Usage& had, const Draft& draft,
                 const Findings& findings) {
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
  if (!gains.empty()) findings.Warn("the renewal gains ", absl::StrJoin(gains, " and "));
}

}  // namespace rnsign::issue
