#include "pki/x509/ocsp.h"

#include <absl/strings/match.h>

#include "core/hash.h"

namespace rnsign::x509 {
namespace {

using der::Sequence;
using der::Write;

constexpr std::string_view kSuccessful("\x0a\x01\x00", 3);

// A CA above a delegated responder may have any type of key, so this takes the bits unread.
std::string KeyHash(const Certificate& certificate) {
  der::Fault fault;
  der::Reader fields = der::Reader(certificate.claims.public_key, fault).Enter(der::kSequence);
  fields.Take();
  return Write(der::kOctetString, HashOf(Hash::kSha1, fields.TakeBits()));
}

std::string Status(const std::optional<Revocation>& revocation) {
  if (!revocation) return Write(der::Field(0));
  const std::string reason = revocation->ReasonDer();
  return Write(der::Group(1), der::WriteGeneralizedTime(revocation->time),
               reason.empty() ? reason : Write(der::Group(0), reason));
}

}  // namespace

ResponseForm::ResponseForm(const Certificate& ca, std::string_view responder, Algorithm algorithm,
                           absl::Time this_update, absl::Time next_update)
    : responder_and_time_(
          Write(der::Group(2), KeyHash(responder.empty() ? ca : *Certificate::Read(responder))) +
          der::WriteGeneralizedTime(this_update)),
      issuer_(Sequence(Write(der::kOid, oid::kSha1), Write(der::kNull)) +
              Write(der::kOctetString, HashOf(Hash::kSha1, ca.claims.subject)) + KeyHash(ca)),
      times_(der::WriteGeneralizedTime(this_update) +
             Write(der::Group(0), der::WriteGeneralizedTime(next_update))),
      algorithm_(Identifier(algorithm)),
      certificates_(responder.empty() ? "" : Write(der::Group(0), Sequence(responder))) {}

std::string ResponseForm::Body(std::string_view serial,
                               const std::optional<Revocation>& revocation) const {
  const std::string id = Sequence(issuer_, Write(der::kInteger, serial));
  return Sequence(responder_and_time_, Sequence(Sequence(id, Status(revocation), times_)));
}

std::string ResponseForm::Response(std::string_view body, std::string_view signature) const {
  const std::string basic = Sequence(body, algorithm_, der::Bits(signature), certificates_);
  return Sequence(kSuccessful,
                  Write(der::Group(0), Sequence(Write(der::kOid, oid::kBasicOcspResponse),
                                                Write(der::kOctetString, basic))));
}

std::optional<ResponseForm::Answer> ResponseForm::ReadAnswer(std::string_view start) const {
  const size_t id = start.find(issuer_);
  if (id == start.npos || !absl::StrContains(start.substr(0, id), kSuccessful)) return std::nullopt;
  der::Fault fault;
  der::Reader fields(start.substr(id + issuer_.size()), fault);
  const std::string_view serial = fields.Take(der::kInteger).content;
  const der::Element status = fields.Take();
  if (fault) return std::nullopt;
  const std::string hold = Revocation{.reason = Reason::kCertificateHold}.ReasonDer();
  return Answer{std::string(serial),
                status.tag == der::Group(1) && !status.content.ends_with(hold)};
}

}  // namespace rnsign::x509
