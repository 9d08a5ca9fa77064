#include "pki/record/summary.h"

#include <absl/strings/ascii.h>

#include "core/hash.h"
#include "core/keys/certificate_chain.h"
#include "pki/record/database.h"
#include "pki/x509/distinguished_name.h"

namespace rnsign::record {
namespace {

// For subjects that rnsign would not issue, such as one with "_" in a PrintableString.
void IndexLaxSubject(std::string_view subject, Summary& summary) {
  const auto name = DecodeWith<X509_NAME, X509_NAME_free>(d2i_X509_NAME, subject);
  for (int i = 0; name && i < X509_NAME_entry_count(name.get()); ++i) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(name.get(), i);
    const int type = OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry));
    if (type != NID_commonName && type != NID_serialNumber && type != NID_pkcs9_emailAddress)
      continue;
    summary.IndexName(WrittenBy<std::string>([&](BIO* out) {
      ASN1_STRING_print_ex(out, X509_NAME_ENTRY_get_data(entry), ASN1_STRFLGS_UTF8_CONVERT);
    }));
  }
}

void AddSubject(std::string_view der, Summary& summary) {
  const absl::StatusOr<x509::DistinguishedName> subject = x509::DistinguishedName::Read(der);
  if (!subject.ok()) {
    summary.subject = Printable(x509::NameText(der));
    return IndexLaxSubject(der, summary);
  }
  summary.subject = subject->Text();
  for (const x509::Attribute& attribute : subject->attributes) {
    if (attribute.oid == oid::kCommonName || attribute.oid == oid::kSerialNumber ||
        attribute.oid == oid::kEmailAddress)
      summary.IndexName(attribute.text);
  }
}

void AddName(const x509::AltName& name, Summary& summary) {
  std::string text = name.Text();
  if (const auto upn = name.OtherText(oid::kUserPrincipalName)) text = absl::StrCat("UPN:", *upn);
  if (const auto mailbox = name.OtherText(oid::kSmtpUtf8Mailbox))
    text = absl::StrCat("email:", *mailbox);
  if (const auto module = name.HardwareText()) {
    text = "hardware:" + *module;
    summary.IndexName(module->substr(module->find(':') + 1));
  }
  summary.IndexName(std::string_view(text).substr(text.find(':') + 1));
  absl::StrAppend(&summary.names, summary.names.empty() ? "" : "\n", Printable(std::move(text)));
}

}  // namespace

absl::StatusOr<Summary> Summary::Of(std::string der) {
  RNSIGN_ASSIGN(const x509::Certificate certificate, x509::Certificate::Read(der));
  if (certificate.serial.empty() || AsBytes(certificate.serial)[0] >= 0x80)
    return Invalid("its serial number is negative, which RFC 5280 forbids");
  Summary summary{.issuer = std::string(certificate.issuer),
                  .authority_key_id = std::string(certificate.AuthorityKeyId()),
                  .serial = der::NaturalContent(certificate.serial),
                  .not_before = certificate.not_before,
                  .not_after = certificate.not_after,
                  .is_ca = certificate.claims.is_ca,
                  .key_sha256 = KeySha256(certificate.claims.public_key)};
  AddSubject(certificate.claims.subject, summary);
  for (const x509::AltName& name : certificate.claims.names) AddName(name, summary);
  summary.der = std::move(der);
  return summary;
}

void Summary::IndexName(std::string_view name) {
  std::string form = IndexedForm(name);
  // Most often the first alternative name repeats the common name. The index drops other repeats.
  if (indexed_names.empty() || indexed_names.back() != form)
    indexed_names.push_back(std::move(form));
}

std::string KeySha256(std::string_view public_key) {
  const absl::StatusOr<x509::SubjectKey> key = x509::SubjectKey::Read(public_key);
  if (!key.ok()) return HashOf(Hash::kSha256, public_key);
  return HashOf(Hash::kSha256, key->is_rsa() ? key->modulus : key->material);
}

std::string IndexedForm(std::string_view name) { return Printable(absl::AsciiStrToLower(name)); }

}  // namespace rnsign::record
