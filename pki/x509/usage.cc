#include "pki/x509/usage.h"

#include <absl/strings/str_join.h>

#include "pki/x509/der.h"

namespace rnsign::x509 {

absl::Status Usage::CheckForClients() const {
  for (const PurposeInfo& purpose : kPurposes) {
    if (!Has(purpose.oid) || (key_usage & purpose.needs_one_of) != 0) continue;
    return Invalid("verifiers would not accept it for ", purpose.name, " with the key usage ",
                   NameKeyUsages(key_usage), "; that purpose needs one of ",
                   NameKeyUsages(purpose.needs_one_of));
  }
  if (Has(oid::kCodeSigning) && (Has(oid::kServerAuth) || Has(oid::kAnyPurpose)))
    return Invalid("verifiers would not accept it for code_signing, as it is for servers too");
  // RFC 3161, section 2.3.
  if (Has(oid::kTimeStamping) && (purposes.size() > 1 || !purposes_are_critical)) {
    return Invalid(
        "verifiers would not accept it for time_stamping, which must be its only purpose, with "
        "extended_key_usage_critical = true");
  }
  return absl::OkStatus();
}

uint8_t KeyUsagesOf(KeyKind kind) {
  uint8_t usages = kDigitalSignature | kContentCommitment;
  if (kind == KeyKind::kRsa) usages |= kKeyEncipherment | kDataEncipherment;
  if (kind == KeyKind::kEc) usages |= kKeyAgreement;
  return usages;
}

bool Covers(const Purposes& purposes, std::string_view purpose) {
  if (purposes.empty() || std::ranges::count(purposes, purpose) > 0) return true;
  // OpenSSL wants these three by name.
  return std::ranges::count(purposes, oid::kAnyPurpose) > 0 && purpose != oid::kServerAuth &&
         purpose != oid::kClientAuth && purpose != oid::kEmailProtection;
}

std::string NameKeyUsages(uint8_t bits) {
  std::vector<std::string_view> names;
  for (const KeyUsageInfo& usage : kKeyUsages) {
    if ((bits & usage.bit) != 0) names.push_back(usage.name);
  }
  return absl::StrJoin(names, ", ");
}

std::string NamePurposes(const Purposes& purposes) {
  return absl::StrJoin(purposes, ", ", [](std::string* out, std::string_view purpose) {
    const auto* known = std::ranges::find(kPurposes, purpose, &PurposeInfo::oid);
    absl::StrAppend(out, known != kPurposes.end() ? known->name : der::DescribeOid(purpose));
  });
}

}  // namespace rnsign::x509
