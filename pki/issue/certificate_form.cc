#include "pki/issue/certificate_form.h"

#include <bit>

#include "core/hash.h"
#include "core/random.h"
#include "pki/x509/oids.h"

namespace rnsign::issue {
namespace {

using der::Sequence;
using der::Write;
using x509::AltName;

// For verifiers whose clocks run behind.
constexpr absl::Duration kBackdate = absl::Minutes(5);

std::string Extension(std::string_view id, bool critical, std::string_view value) {
  return Sequence(Write(der::kOid, id), critical ? Write(der::kBoolean, "\xff") : "",
                  Write(der::kOctetString, value));
}

// Nothing, for an empty list.
std::string ListExtension(std::string_view id, std::string_view items, bool critical = false) {
  return items.empty() ? "" : Extension(id, critical, Sequence(items));
}

std::string SharedExtensions(const Authority& authority, const Profile& profile) {
  std::string purposes, policies, crls, access;
  for (const std::string& id : profile.extended_key_usage) purposes += Write(der::kOid, id);
  for (const std::string& id : profile.policies) policies += Sequence(Write(der::kOid, id));
  for (const std::string& url : profile.crl_urls)
    crls += Sequence(Write(der::Group(0), Write(der::Group(0), Write(AltName::kUri, url))));
  for (const std::string& url : profile.ocsp_urls)
    access += Sequence(Write(der::kOid, oid::kOcsp), Write(AltName::kUri, url));
  for (const std::string& url : profile.issuer_urls)
    access += Sequence(Write(der::kOid, oid::kCaIssuers), Write(AltName::kUri, url));
  return absl::StrCat(Extension(oid::kBasicConstraints, /*critical=*/true, Sequence()),
                      ListExtension(oid::kAuthorityKeyId, Write(der::Field(0), authority.key_id)),
                      ListExtension(oid::kExtendedKeyUsage, purposes),
                      ListExtension(oid::kPolicies, policies),
                      ListExtension(oid::kCrlDistributionPoints, crls),
                      ListExtension(oid::kAuthorityInfoAccess, access));
}

// RFC 3279, 4055, 8410 and 8813.
uint8_t UsagesOf(x509::KeyKind kind) {
  uint8_t usages = Profile::kDigitalSignature | Profile::kContentCommitment;
  if (kind == x509::KeyKind::kRsa) usages |= Profile::kKeyEncipherment | Profile::kDataEncipherment;
  if (kind == x509::KeyKind::kEc) usages |= Profile::kKeyAgreement;
  return usages;
}

std::shared_ptr<const Validity> Between(absl::Time not_before, absl::Time not_after) {
  return std::make_shared<Validity>(
      Validity{Sequence(der::WriteTime(not_before), der::WriteTime(not_after)),
               TimeText(not_before), TimeText(not_after)});
}

// The longest that RFC 5280 allows. The top bits are 01, so it is positive and has no zero to drop.
std::string NewSerial() {
  std::array<uint8_t, 20> serial{};
  FillRandom(serial);
  serial[0] = (serial[0] & 0x3f) | 0x40;
  return std::string(AsText(serial));
}

}  // namespace

CertificateForm::CertificateForm(const Authority& authority, const Profile& profile,
                                 Algorithm algorithm, absl::Time now)
    : authority_(authority),
      hash_(Describe(algorithm).hash),
      key_usage_(profile.key_usage),
      algorithm_(x509::Identifier(algorithm)),
      shared_extensions_(SharedExtensions(authority, profile)) {
  const x509::Certificate& ca = authority.certificate;
  const absl::Time start = std::max(absl::FromTimeT(absl::ToTimeT(now - kBackdate)), ca.not_before);
  // Both ends are inclusive.
  const absl::Time end = start + absl::Hours(24 * profile.days) - absl::Seconds(1);
  is_clamped_ = end > ca.not_after;
  validity_ = Between(start, std::min(end, ca.not_after));
}

absl::Status CertificateForm::Fill(const x509::Claims& claims, const x509::SubjectKey& key,
                                   Entry& entry) const {
  const uint8_t usage = key_usage_ & UsagesOf(key.kind);
  if (usage == 0) return Invalid("none of the profile's key usages suits its type of key");
  const std::string usage_bits = {static_cast<char>(std::countr_zero(usage)),
                                  static_cast<char>(usage)};
  std::string names;
  for (const AltName& name : claims.names) names += Write(name.tag, name.value);
  // Some tools leave out the NULL that RFC 3279 requires.
  const std::string public_key =
      key.kind != x509::KeyKind::kRsa
          ? std::string(claims.public_key)
          : Sequence(Sequence(Write(der::kOid, oid::kRsa), Write(der::kNull)),
                     der::Bits(key.material));
  const std::string extensions = Sequence(
      Extension(oid::kKeyUsage, /*critical=*/true, Write(der::kBitString, usage_bits)),
      shared_extensions_,
      Extension(oid::kSubjectKeyId, /*critical=*/false, Write(der::kOctetString, KeyIdOf(key))),
      ListExtension(oid::kSubjectAltName, names, /*critical=*/claims.subject == Sequence()));

  entry.own_fields = absl::StrCat(claims.subject, public_key, Write(der::Group(3), extensions));
  entry.serial = NewSerial();
  entry.validity = validity_;
  const std::string body = Body(entry, entry.serial, *validity_);
  // So that it can be read again, whatever signs it.
  if (body.size() + algorithm_.size() + kMaxModulusBits / 8 + 16 > x509::kMaxObjectBytes)
    return Invalid("its certificate would pass the limit of 64 KiB");
  entry.digest = HashOf(hash_, body);
  return absl::OkStatus();
}

std::string CertificateForm::Body(const Entry& entry, std::string_view serial,
                                  const Validity& validity) const {
  return Sequence(Write(der::Group(0), Write(der::kInteger, "\2")), Write(der::kInteger, serial),
                  algorithm_, authority_.certificate.claims.subject, validity.der,
                  entry.own_fields);
}

std::string CertificateForm::Der(const Entry& entry) const {
  return Sequence(Body(entry, entry.serial, *entry.validity), algorithm_,
                  der::Bits(entry.signature));
}

bool CertificateForm::Adopt(std::string_view der, Entry& entry) const {
  const auto found = x509::Certificate::Read(der);
  if (!found.ok()) return false;
  auto validity = Between(found->not_before, found->not_after);
  if (found->parts.body != Body(entry, found->serial, *validity) ||
      !authority_.file.CheckIssued(*found).ok())
    return false;
  entry.serial = found->serial;
  entry.validity = std::move(validity);
  entry.signature = found->parts.signature;
  return true;
}

}  // namespace rnsign::issue
