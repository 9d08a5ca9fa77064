#include "pki/x509/certificate.h"

#include "core/text.h"
#include "pki/x509/oids.h"

namespace rnsign::x509 {
namespace {

// Gives a reader of the body's fields.
der::Reader TakeSigned(der::Reader whole, Signed& parts) {
  der::Reader fields = whole.Enter(der::kSequence);
  const der::Element body = fields.Take(der::kSequence);
  parts = {body.whole, fields.Take(der::kSequence).whole, fields.TakeBits()};
  fields.RequireEnd();
  whole.RequireEnd();
  return whole.Within(body.content);
}

void TakeExtensions(der::Reader list, Claims& claims) {
  while (!list.empty()) {
    der::Reader extension = list.Enter(der::kSequence);
    const std::string_view id = extension.TakeOid();
    extension.TakeOptionalBoolean();
    const std::string_view content = extension.Take(der::kOctetString).content;
    extension.RequireEnd();
    der::Reader value = list.Within(content);
    if (id == oid::kSubjectAltName) {
      for (der::Reader names = value.Enter(der::kSequence); !names.empty();) {
        const der::Element name = names.Take();
        claims.names.push_back({name.tag, std::string(name.content)});
      }
      value.RequireEnd();
    } else if (id == oid::kBasicConstraints) {
      claims.is_ca |= value.Enter(der::kSequence).TakeOptionalBoolean();
    } else if (id == oid::kKeyUsage) {
      const std::string_view bits = value.Take(der::kBitString).content;
      claims.key_usage = bits.size() > 1 ? bits[1] : 0;
    } else if (id == oid::kSubjectKeyId) {
      claims.key_id = value.Take(der::kOctetString).content;
    } else if (id == oid::kNameConstraints) {
      claims.name_constraints = content;
    }
  }
}

absl::Status CheckObjectSize(std::string_view der) {
  if (der.size() <= kMaxObjectBytes) return absl::OkStatus();
  return Invalid("it has ", der.size(), " bytes; the limit is 64 KiB");
}

}  // namespace

absl::StatusOr<Request> Request::Read(std::string_view der) {
  RNSIGN_TRY(CheckObjectSize(der));
  Request request;
  bool sound = true;
  der::Reader fields = TakeSigned({der, sound}, request.parts);
  request.has_right_version = fields.Take(der::kInteger).content == std::string(1, '\0');
  request.claims.subject = fields.Take(der::kSequence).whole;
  request.claims.public_key = fields.Take(der::kSequence).whole;
  for (der::Reader attributes = fields.EnterIf(der::Group(0)); !attributes.empty();) {
    der::Reader attribute = attributes.Enter(der::kSequence);
    const std::string_view id = attribute.TakeOid();
    if (id != oid::kExtensionRequest && id != oid::kMicrosoftExtensionRequest) continue;
    for (der::Reader values = attribute.Enter(der::kSet); !values.empty();)
      TakeExtensions(values.Enter(der::kSequence), request.claims);
  }
  fields.RequireEnd();
  if (!sound) return Invalid("it is not a well-formed certificate request");
  return request;
}

absl::StatusOr<Certificate> Certificate::Read(std::string_view der) {
  RNSIGN_TRY(CheckObjectSize(der));
  Certificate certificate;
  bool sound = true;
  der::Reader fields = TakeSigned({der, sound}, certificate.parts);
  fields.TakeIf(der::Group(0));  // The version.
  certificate.serial = fields.Take(der::kInteger).content;
  fields.Require(fields.Take(der::kSequence).whole == certificate.parts.algorithm);
  certificate.issuer = fields.Take(der::kSequence).whole;
  der::Reader validity = fields.Enter(der::kSequence);
  certificate.not_before = validity.TakeTime();
  certificate.not_after = validity.TakeTime();
  certificate.claims.subject = fields.Take(der::kSequence).whole;
  certificate.claims.public_key = fields.Take(der::kSequence).whole;
  for (const int unique_id : {1, 2}) fields.TakeIf(der::Field(unique_id));
  TakeExtensions(fields.EnterIf(der::Group(3)).EnterIf(der::kSequence), certificate.claims);
  fields.RequireEnd();
  if (!sound) return Invalid("it is not a well-formed certificate");
  return certificate;
}

std::string Pem(std::string_view label, std::string_view der) {
  constexpr size_t kLineBytes = 48;
  std::string pem = absl::StrCat("-----BEGIN ", label, "-----\n");
  pem.reserve(der.size() * 3 / 2 + 64);
  for (size_t at = 0; at < der.size(); at += kLineBytes) {
    AppendBase64(AsBytes(der.substr(at, kLineBytes)), pem);
    pem.push_back('\n');
  }
  absl::StrAppend(&pem, "-----END ", label, "-----\n");
  return pem;
}

}  // namespace rnsign::x509
