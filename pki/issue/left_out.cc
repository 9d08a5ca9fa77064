#include "pki/issue/left_out.h"

#include <algorithm>

#include "pki/issue/extensions.h"

namespace rnsign::issue {
namespace {

// Whether nobody would expect the extension to be copied, or it is reported in parts.
bool GoesWithoutSaying(const Terms& terms, std::string_view id) {
  if (IsGivenBy(terms.profile, id) && terms.is_renewal()) return true;
  // With a record, it is to be revoked by these addresses.
  if (terms.is_recorded && (id == oid::kCrlDistributionPoints || id == oid::kAuthorityInfoAccess))
    return false;
  if (id == oid::kPolicies) return false;
  // In a certificate, these are about the old CA.
  if (id == oid::kCrlDistributionPoints || id == oid::kAuthorityInfoAccess ||
      id == oid::kIssuerAltName || id == oid::kNetscapeComment)
    return terms.is_renewal();
  return IsOursToWrite(id);
}

}  // namespace

void ReportLeftOut(const Terms& terms, const x509::Claims& claims, const Draft& draft,
                   const Findings& findings) {
  std::vector<std::string> lacks;
  const auto note = [&](std::string_view what, std::string_view name) {
    lacks.push_back(absl::StrCat(what, name));
  };
  for (const x509::Extension& extension : claims.extensions) {
    const std::string_view id = extension.oid;
    if (GoesWithoutSaying(terms, id)) continue;
    if (std::ranges::count(draft.copied, id, &x509::Extension::oid) == 0)
      note(extension.is_critical ? "the critical extension " : "the extension ",
           der::DescribeOid(id));
  }
  if (!terms.keeps_usage) {
    const absl::StatusOr<x509::Purposes> purposes = claims.ReadPurposes();
    if (!purposes.ok()) note("its malformed extended key usage", "");
    for (const std::string& purpose : purposes.value_or(x509::Purposes())) {
      if (!x509::Covers(draft.usage.purposes, purpose))
        note("the purpose ", x509::NamePurposes({purpose}));
    }
    const uint8_t bits =
        claims.key_usage.value_or(0) & x509::KeyUsagesOf(draft.key.kind) & ~draft.usage.key_usage;
    if (bits != 0) note("the key usage ", x509::NameKeyUsages(bits));
  }
  if (!lacks.empty()) findings.Warn("its certificate leaves out ", JoinSome(lacks));
}

}  // namespace rnsign::issue
