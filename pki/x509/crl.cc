#include "pki/x509/crl.h"

#include "pki/x509/certificate.h"

namespace rnsign::x509 {
namespace {

using der::Sequence;
using der::Write;

void WrapInSequence(std::string_view before, std::string& middle, std::string_view after) {
  const size_t length = before.size() + middle.size() + after.size();
  middle.insert(0, der::Header(der::kSequence, length).append(before)).append(after);
}

std::string WriteNumber(const BigInt& number) {
  std::array<uint8_t, 20> bytes{};
  ToBigEndian(number, bytes);
  return Write(der::kInteger, der::NaturalContent(AsText(bytes)));
}

Extension TakeExtension(der::Reader& list) {
  der::Reader fields = list.Enter(der::kSequence);
  return {fields.TakeOid(), fields.TakeOptionalBoolean(), fields.Take(der::kOctetString).content};
}

Revocation TakeRevocation(der::Reader& fields) {
  Revocation revocation{fields.TakeTime()};
  for (der::Reader list = fields.EnterIf(der::kSequence); !list.empty();) {
    const auto [id, is_critical, content] = TakeExtension(list);
    der::Reader value = list.Within(content);
    list.Require(!is_critical, "an entry has a critical extension");
    if (id == oid::kInvalidityDate) revocation.invalid_since = value.TakeTime();
    if (id != oid::kReasonCode) continue;
    const std::string_view code = value.Take(der::kEnumerated).content;
    if (code.size() == 1) revocation.reason = static_cast<Reason>(code[0]);
    list.Require(code.size() == 1 && !NameOf(revocation.reason).empty(), "a reason is unknown");
  }
  return revocation;
}

}  // namespace

absl::StatusOr<Crl> Crl::Read(std::string_view der) {
  Crl crl;
  der::Fault fault;
  der::Reader fields = TakeSigned({der, fault}, crl.parts).In("body");
  fields.TakeIf(der::kInteger);
  fields.Take(der::kSequence);
  crl.heading.issuer = fields.Take(der::kSequence).whole;
  crl.heading.this_update = fields.TakeTime();
  if (fields.At(der::kUtcTime) || fields.At(der::kGeneralizedTime)) fields.Take();
  crl.entries = fields.TakeIf(der::kSequence).content;
  for (der::Reader list = fields.EnterIf(der::Group(0)).EnterIf(der::kSequence); !list.empty();) {
    if (const Extension extension = TakeExtension(list); extension.oid == oid::kCrlNumber)
      crl.heading.number = FromBigEndian(AsBytes(list.Within(extension.value).TakeNatural()));
  }
  fields.RequireEnd();
  if (fault) return Invalid("it is not a well-formed CRL: ", fault.Text());
  return crl;
}

absl::Status Crl::ForEachEntry(
    absl::FunctionRef<absl::Status(std::string_view serial, const Revocation&)> visit) const {
  der::Fault fault;
  for (der::Reader list(entries, fault); !list.empty();) {
    der::Reader fields = list.Enter(der::kSequence);
    const std::string_view serial = fields.Take(der::kInteger).content;
    const Revocation revocation = TakeRevocation(fields);
    if (!fault) RNSIGN_TRY(visit(serial, revocation));
  }
  return fault ? Invalid("its entries cannot be read: ", fault.Text()) : absl::OkStatus();
}

void AppendCrlEntry(std::string_view serial, const Revocation& revocation, std::string& entries) {
  std::string extensions;
  if (const std::string reason = revocation.ReasonDer(); !reason.empty())
    extensions = WriteExtension(oid::kReasonCode, /*is_critical=*/false, reason);
  if (revocation.invalid_since) {
    extensions += WriteExtension(oid::kInvalidityDate, /*is_critical=*/false,
                                 der::WriteGeneralizedTime(*revocation.invalid_since));
  }
  entries += Sequence(Write(der::kInteger, serial), der::WriteTime(revocation.time),
                      extensions.empty() ? extensions : Sequence(extensions));
}

std::string CrlBody(const CrlHeading& heading, Algorithm algorithm, std::string entries) {
  if (!entries.empty()) WrapInSequence("", entries, "");
  const std::string extensions = Sequence(
      WriteListExtension(oid::kAuthorityKeyId, Write(der::Field(0), heading.authority_key_id)),
      WriteExtension(oid::kCrlNumber, /*is_critical=*/false, WriteNumber(heading.number)));
  WrapInSequence(
      absl::StrCat(Write(der::kInteger, "\1"), Identifier(algorithm), heading.issuer,
                   der::WriteTime(heading.this_update), der::WriteTime(heading.next_update)),
      entries, Write(der::Group(0), extensions));
  return entries;
}

std::string SignedCrl(std::string body, Algorithm algorithm, std::string_view signature) {
  WrapInSequence("", body, Identifier(algorithm) + der::Bits(signature));
  return body;
}

}  // namespace rnsign::x509
