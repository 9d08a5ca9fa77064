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

std::string Extension(std::string_view id, bool critical, std::string_view value) {
  return Sequence(Write(der::kOid, id), critical ? Write(der::kBoolean, "\xff") : "",
                  Write(der::kOctetString, value));
}

// Nothing, for an empty list.
std::string ListExtension(std::string_view id, std::string_view items, bool critical = false) {
  return items.empty() ? "" : Extension(id, critical, Sequence(items));
}

std::string IssuerExtensions(const Authority& authority) {
  return Extension(oid::kBasicConstraints, /*critical=*/true, Sequence()) +
         ListExtension(oid::kAuthorityKeyId, Write(der::Field(0), authority.key_id));
}

std::string ProfileExtensions(const Profile& profile) {
  std::string policies, crls, access;
  for (const std::string& id : profile.policies) policies += Sequence(Write(der::kOid, id));
  for (const std::string& url : profile.crl_urls)
    crls += Sequence(Write(der::Group(0), Write(der::Group(0), Write(AltName::kUri, url))));
  for (const std::string& url : profile.ocsp_urls)
    access += Sequence(Write(der::kOid, oid::kOcsp), Write(AltName::kUri, url));
  for (const std::string& url : profile.issuer_urls)
    access += Sequence(Write(der::kOid, oid::kCaIssuers), Write(AltName::kUri, url));
  return absl::StrCat(ListExtension(oid::kPolicies, policies),
                      ListExtension(oid::kCrlDistributionPoints, crls),
                      ListExtension(oid::kAuthorityInfoAccess, access));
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

CertificateForm::CertificateForm(const Terms& terms)
    : authority_(terms.authority),
      hash_(Describe(terms.algorithm).hash),
      algorithm_(x509::Identifier(terms.algorithm)),
      issuer_extensions_(IssuerExtensions(terms.authority)),
      profile_extensions_(ProfileExtensions(terms.profile)),
      validity_(Between(terms.not_before, terms.not_after)) {}

absl::Status CertificateForm::Fill(const Draft& draft, Entry& entry) const {
  const x509::Usage& usage = draft.usage;
  const std::string usage_bits = {static_cast<char>(std::countr_zero(usage.key_usage)),
                                  static_cast<char>(usage.key_usage)};
  std::string purposes, names, copied;
  for (const std::string& id : usage.purposes) purposes += Write(der::kOid, id);
  for (const AltName& name : draft.names) {
    names += Write(name.tag, name.value);
    entry.names.push_back(name.Text());
  }
  for (const auto& [id, is_critical, value] : draft.copied)
    copied += Extension(id, is_critical, value);
  // Some tools leave out the NULL that RFC 3279 requires.
  const std::string public_key =
      draft.key.kind != x509::KeyKind::kRsa
          ? std::string(draft.public_key)
          : Sequence(Sequence(Write(der::kOid, oid::kRsa), Write(der::kNull)),
                     der::Bits(draft.key.material));
  // `Adopt` compares bytes, so this order must stay.
  const std::string extensions = Sequence(
      draft.states_key_usage
          ? Extension(oid::kKeyUsage, /*critical=*/true, Write(der::kBitString, usage_bits))
          : "",
      issuer_extensions_,
      ListExtension(oid::kExtendedKeyUsage, purposes, usage.purposes_are_critical),
      profile_extensions_,
      Extension(oid::kSubjectKeyId, /*critical=*/false,
                Write(der::kOctetString, KeyIdOf(draft.key))),
      ListExtension(oid::kSubjectAltName, names, /*critical=*/draft.subject == Sequence()), copied);

  entry.is_for_servers = draft.is_for_servers();
  entry.own_fields = absl::StrCat(draft.subject, public_key, Write(der::Group(3), extensions));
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
                  algorithm_, authority_.certificate().claims.subject, validity.der,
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
      x509::FindIssuer({authority_.chain.front()}, *found) == nullptr)
    return false;
  entry.serial = found->serial;
  entry.validity = std::move(validity);
  entry.signature = found->parts.signature;
  return true;
}

}  // namespace rnsign::issue
