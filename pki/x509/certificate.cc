#include "pki/x509/certificate.h"

#include "core/text.h"
#include "pki/x509/oids.h"

namespace rnsign::x509 {
namespace {

void TakeSubjectAndKey(der::Reader& fields, Claims& claims) {
  claims.subject = fields.In("subject").Take(der::kSequence).whole;
  claims.public_key = fields.In("public key").Take(der::kSequence).whole;
}

void TakeExtensions(der::Reader list, Claims& claims) {
  while (!list.empty()) {
    der::Reader fields = list.In("extensions").Enter(der::kSequence);
    const Extension& extension = claims.extensions.emplace_back(Extension{
        fields.TakeOid(), fields.TakeOptionalBoolean(), fields.Take(der::kOctetString).content});
    fields.RequireEnd();
    der::Reader value = list.Within(extension.value);
    if (extension.oid == oid::kSubjectAltName) {
      der::Reader names = value.In("alternative names").Enter(der::kSequence);
      while (!names.empty()) {
        const der::Element name = names.Take();
        claims.names.push_back({name.tag, std::string(name.content)});
      }
      value.RequireEnd();
    } else if (extension.oid == oid::kBasicConstraints) {
      claims.is_ca |= value.In("basic constraints").Enter(der::kSequence).TakeOptionalBoolean();
    } else if (extension.oid == oid::kKeyUsage) {
      const std::string_view bits = value.In("key usage").Take(der::kBitString).content;
      claims.key_usage = bits.size() > 1 ? bits[1] : 0;
    } else if (extension.oid == oid::kSubjectKeyId) {
      claims.key_id = value.In("subject key identifier").Take(der::kOctetString).content;
    }
  }
}

absl::Status CheckObjectSize(std::string_view der) {
  if (der.size() <= kMaxObjectBytes) return absl::OkStatus();
  return Invalid("it has ", der.size(), " bytes; the limit is 64 KiB");
}

}  // namespace

der::Reader TakeSigned(der::Reader whole, Signed& parts) {
  der::Reader fields = whole.Enter(der::kSequence);
  const der::Element body = fields.In("body").Take(der::kSequence);
  parts = {body.whole, fields.In("signature algorithm").Take(der::kSequence).whole,
           fields.In("signature").TakeBits()};
  fields.RequireEnd();
  whole.RequireEnd();
  return whole.Within(body.content);
}

std::string WriteExtension(std::string_view oid, bool is_critical, std::string_view value) {
  return der::Sequence(der::Write(der::kOid, oid),
                       is_critical ? der::Write(der::kBoolean, "\xff") : "",
                       der::Write(der::kOctetString, value));
}

std::string WriteListExtension(std::string_view oid, std::string_view items, bool is_critical) {
  return items.empty() ? "" : WriteExtension(oid, is_critical, der::Sequence(items));
}

const Extension* Claims::Find(std::string_view oid) const {
  const auto found = std::ranges::find(extensions, oid, &Extension::oid);
  return found != extensions.end() ? &*found : nullptr;
}

absl::StatusOr<Purposes> Claims::ReadPurposes() const {
  Purposes purposes;
  const Extension* extension = Find(oid::kExtendedKeyUsage);
  if (extension == nullptr) return purposes;
  der::Fault fault;
  der::Reader list = der::Reader(extension->value, fault).Enter(der::kSequence);
  list.Require(!list.empty(), "it is empty");
  while (!list.empty()) purposes.emplace_back(list.TakeOid());
  if (fault) return Invalid("its extended key usage is malformed: ", fault.Text());
  return purposes;
}

absl::StatusOr<Request> Request::Read(std::string_view der) {
  RNSIGN_TRY(CheckObjectSize(der));
  Request request;
  der::Fault fault;
  der::Reader fields = TakeSigned({der, fault}, request.parts);
  request.has_right_version =
      fields.In("version").Take(der::kInteger).content == std::string(1, '\0');
  TakeSubjectAndKey(fields, request.claims);
  der::Reader attributes = fields.In("attributes").EnterIf(der::Group(0));
  while (!attributes.empty()) {
    der::Reader attribute = attributes.In("attributes").Enter(der::kSequence);
    const std::string_view id = attribute.TakeOid();
    if (id != oid::kExtensionRequest && id != oid::kMicrosoftExtensionRequest) continue;
    for (der::Reader values = attribute.Enter(der::kSet); !values.empty();)
      TakeExtensions(values.In("extensions").Enter(der::kSequence), request.claims);
  }
  fields.In("body").RequireEnd();
  if (fault) return Invalid("it is not a well-formed certificate request: ", fault.Text());
  return request;
}

absl::StatusOr<Certificate> Certificate::Read(std::string_view der) {
  RNSIGN_TRY(CheckObjectSize(der));
  Certificate certificate;
  der::Fault fault;
  der::Reader fields = TakeSigned({der, fault}, certificate.parts);
  fields.In("version").TakeIf(der::Group(0));
  certificate.serial = fields.In("serial number").Take(der::kInteger).content;
  fields.Require(
      fields.In("signature algorithm").Take(der::kSequence).whole == certificate.parts.algorithm,
      "the two copies differ");
  certificate.issuer = fields.In("issuer").Take(der::kSequence).whole;
  der::Reader validity = fields.In("validity").Enter(der::kSequence);
  certificate.not_before = validity.TakeTime();
  certificate.not_after = validity.TakeTime();
  TakeSubjectAndKey(fields, certificate.claims);
  for (const int unique_id : {1, 2}) fields.In("unique identifiers").TakeIf(der::Field(unique_id));
  TakeExtensions(fields.In("extensions").EnterIf(der::Group(3)).EnterIf(der::kSequence),
                 certificate.claims);
  fields.In("body").RequireEnd();
  if (fault) return Invalid("it is not a well-formed certificate: ", fault.Text());
  return certificate;
}

std::string_view Certificate::AuthorityKeyId() const {
  const Extension* extension = claims.Find(oid::kAuthorityKeyId);
  if (extension == nullptr) return {};
  der::Fault fault;
  return der::Reader(extension->value, fault).Enter(der::kSequence).TakeIf(der::Field(0)).content;
}

void AppendPemLines(std::string_view der, std::string& pem) {
  for (size_t at = 0; at < der.size(); at += kPemLineBytes) {
    AppendBase64(AsBytes(der.substr(at, kPemLineBytes)), pem);
    pem.push_back('\n');
  }
}

std::string Pem(std::string_view label, std::string_view der) {
  std::string pem = absl::StrCat("-----BEGIN ", label, "-----\n");
  pem.reserve(der.size() * 3 / 2 + 64);
  AppendPemLines(der, pem);
  absl::StrAppend(&pem, "-----END ", label, "-----\n");
  return pem;
}

}  // namespace rnsign::x509
