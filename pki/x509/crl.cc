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

}  // namespace

absl::StatusOr<CrlHeading> CrlHeading::Read(std::string_view der) {
  CrlHeading heading;
  der::Fault fault;
  der::Reader fields = der::Reader(der, fault).Enter(der::kSequence).Enter(der::kSequence);
  fields.TakeIf(der::kInteger);
  fields.Take(der::kSequence);
  heading.issuer = fields.Take(der::kSequence).whole;
  fields.TakeTime();
  while (!fields.empty() && !fields.At(der::Group(0))) fields.Take();
  for (der::Reader list = fields.EnterIf(der::Group(0)).EnterIf(der::kSequence); !list.empty();) {
    der::Reader extension = list.Enter(der::kSequence);
    if (extension.TakeOid() != oid::kCrlNumber) continue;
    extension.TakeOptionalBoolean();
    heading.number = FromBigEndian(AsBytes(extension.Enter(der::kOctetString).TakeNatural()));
  }
  if (fault) return Invalid("it is not a CRL");
  return heading;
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
