#include "pki/issue/extensions.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "core/openssl.h"

namespace rnsign::issue {
namespace {

// The extensions that OpenSSL knows must be well-formed. Clients do not look inside the others.
bool IsWellFormed(const x509::Extension& extension) {
  const X509V3_EXT_METHOD* method =
      X509V3_EXT_get_nid(OBJ_txt2nid(der::OidText(extension.oid).c_str()));
  if (method == nullptr || method->it == nullptr) return true;
  const ASN1_ITEM* type = ASN1_ITEM_ptr(method->it);
  const uint8_t* cursor = AsBytes(extension.value).data();
  ASN1_VALUE* value = ASN1_item_d2i(nullptr, &cursor, std::ssize(extension.value), type);
  const bool is_whole =
      value != nullptr && cursor == std::to_address(AsBytes(extension.value).end());
  ASN1_item_free(value, type);
  ERR_clear_error();
  return is_whole;
}

}  // namespace

bool IsOursToWrite(std::string_view oid) {
  constexpr std::array kOurs = {oid::kBasicConstraints,   oid::kKeyUsage,
                                oid::kExtendedKeyUsage,   oid::kSubjectAltName,
                                oid::kSubjectKeyId,       oid::kAuthorityKeyId,
                                oid::kPolicies,           oid::kCrlDistributionPoints,
                                oid::kAuthorityInfoAccess};
  return std::ranges::count(kOurs, oid) > 0;
}

absl::Status CheckCanBeCopied(std::string_view oid) {
  constexpr std::array kOfPaths = {
      oid::kNameConstraints, oid::kPolicyMappings, oid::kPolicyConstraints, oid::kInhibitAnyPolicy,
      oid::kAddressBlocks,   oid::kAsNumbers,      oid::kProxyInfo};
  const auto refuse = [&](std::string_view why) {
    return Invalid(der::DescribeOid(oid), " cannot be copied, as ", why);
  };
  if (IsOursToWrite(oid)) return refuse("rnsign and the profile decide it");
  if (std::ranges::count(kOfPaths, oid) > 0) return refuse("it changes how chains are validated");
  if (der::HasLargeArc(oid)) return refuse("Go cannot read an arc of over 31 bits");
  return absl::OkStatus();
}

bool IsGivenBy(const Profile& profile, std::string_view oid) {
  if (oid == oid::kCrlDistributionPoints) return !profile.crl_urls.empty();
  if (oid == oid::kAuthorityInfoAccess)
    return !profile.ocsp_urls.empty() || !profile.issuer_urls.empty();
  if (oid == oid::kPolicies) return !profile.policies.empty();
  return oid == oid::kOcspNoCheck && profile.ocsp_no_check;
}

absl::Status CopyExtensions(const x509::Claims& claims, const std::vector<std::string>& listed,
                            Draft& draft) {
  for (const x509::Extension& extension : claims.extensions) {
    if (std::ranges::count(listed, extension.oid) == 0) continue;
    const auto refuse = [&](std::string_view why) {
      return Invalid("its extension ", der::DescribeOid(extension.oid), " ", why);
    };
    if (std::ranges::count(draft.copied, extension.oid, &x509::Extension::oid) > 0)
      return refuse("is there twice");
    if (extension.is_critical)
      return refuse("is marked critical, so verifiers that do not know it would reject it");
    if (!IsWellFormed(extension)) return refuse("has a value that is not of that extension's form");
    draft.copied.push_back(extension);
  }
  return absl::OkStatus();
}

}  // namespace rnsign::issue
