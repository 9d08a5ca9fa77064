#include "pki/issue/certificate_form.h"

#include <absl/time/clock.h>

#include <bit>

#include "core/hash.h"
#include "pki/x509/oids.h"

namespace rnsign::issue {
namespace {

using der::Sequence;
using der::Write;
using x509::AltName;
using x509::WriteExtension;
using x509::WriteListExtension;

std::string IssuerExtensions(std::string_view key_id, const Profile& profile) {
  std::string limits = profile.is_ca ? Write(der::kBoolean, "\xff") : "";
  if (profile.is_ca && profile.path_length)
    limits += Write(der::kInteger, std::string(1, static_cast<char>(*profile.path_length)));
  return WriteExtension(oid::kBasicConstraints, /*is_critical=*/true, Sequence(limits)) +
         WriteListExtension(oid::kAuthorityKeyId, Write(der::Field(0), key_id));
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
  std::string extensions = absl::StrCat(WriteListExtension(oid::kPolicies, policies),
                                        WriteListExtension(oid::kCrlDistributionPoints, crls),
                                        WriteListExtension(oid::kAuthorityInfoAccess, access));
  if (!profile.constraints.empty())
    extensions +=
        WriteExtension(oid::kNameConstraints, /*is_critical=*/true, profile.constraints.Der());
  if (profile.ocsp_no_check)
    extensions += WriteExtension(oid::kOcspNoCheck, /*is_critical=*/false, Write(der::kNull));
  return extensions;
}

std::shared_ptr<const Validity> ValidityOf(const x509::Period& period) {
  const auto& [not_before, not_after] = period;
  return std::make_shared<Validity>(
      Validity{Sequence(der::WriteTime(not_before), der::WriteTime(not_after)),
               TimeText(not_before), TimeText(not_after)});
}

}  // namespace

CertificateForm::CertificateForm(const Terms& terms)
    : CertificateForm({std::string(terms.authority.certificate().claims.subject),
                       terms.authority.key_id,
                       {terms.authority.chain.front()}},
                      terms.algorithm, terms.profile, terms.period, terms.is_recorded) {}

CertificateForm::CertificateForm(Issuer issuer, Algorithm algorithm, const Profile& profile,
                                 const x509::Period& period, bool is_recorded)
    : issuer_(std::move(issuer)),
      is_recorded_(is_recorded),
      hash_(Describe(algorithm).hash),
      algorithm_(x509::Identifier(algorithm)),
      issuer_extensions_(IssuerExtensions(issuer_.key_id, profile)),
      profile_extensions_(ProfileExtensions(profile)),
      validity_(ValidityOf(period)) {}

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
    copied += WriteExtension(id, is_critical, value);
  // Some tools leave out the NULL that RFC 3279 requires.
  const std::string public_key = draft.key.kind == x509::KeyKind::kRsa
                                     ? x509::WriteRsaKey(draft.key.material)
                                     : std::string(draft.public_key);
  // `Adopt` compares bytes, so this order must stay.
  const std::string extensions = Sequence(
      draft.states_key_usage
          ? WriteExtension(oid::kKeyUsage, /*is_critical=*/true, Write(der::kBitString, usage_bits))
          : "",
      issuer_extensions_,
      WriteListExtension(oid::kExtendedKeyUsage, purposes, usage.purposes_are_critical),
      profile_extensions_,
      WriteExtension(oid::kSubjectKeyId, /*is_critical=*/false,
                     Write(der::kOctetString, draft.key.Id())),
      WriteListExtension(oid::kSubjectAltName, names, /*is_critical=*/draft.subject == Sequence()),
      copied);

  entry.is_for_servers = draft.is_for_servers();
  entry.own_fields = absl::StrCat(draft.subject, public_key, Write(der::Group(3), extensions));
  entry.serial = is_recorded_ ? x509::OrderedSerial(absl::Now()) : x509::RandomSerial();
  entry.validity = draft.period ? ValidityOf(*draft.period) : validity_;
  if (is_recorded_) entry.key_sha256 = record::KeySha256(draft.public_key);
  const std::string body = Body(entry);
  // So that it can be read again, whatever signs it.
  if (body.size() + algorithm_.size() + kMaxModulusBits / 8 + 16 > x509::kMaxObjectBytes)
    return Invalid("its certificate would pass the limit of 64 KiB");
  entry.digest = HashOf(hash_, body);
  return absl::OkStatus();
}

std::string CertificateForm::Body(const Entry& entry, std::string_view serial,
                                  const Validity& validity) const {
  return Sequence(Write(der::Group(0), Write(der::kInteger, "\2")), Write(der::kInteger, serial),
                  algorithm_, issuer_.name, validity.der, entry.own_fields);
}

std::string CertificateForm::Der(const Entry& entry) const {
  return Sequence(Body(entry), algorithm_, der::Bits(entry.signature));
}

bool CertificateForm::Adopt(std::string_view der, Entry& entry) const {
  const auto found = x509::Certificate::Read(der);
  if (!found.ok()) return false;
  auto validity = ValidityOf({found->not_before, found->not_after});
  if (found->parts.body != Body(entry, found->serial, *validity) ||
      x509::FindIssuer(issuer_.certificates, *found) == nullptr)
    return false;
  entry.serial = found->serial;
  entry.validity = std::move(validity);
  entry.signature = found->parts.signature;
  entry.is_adopted = true;
  return true;
}

}  // namespace rnsign::issue
