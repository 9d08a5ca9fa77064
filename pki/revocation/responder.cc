#include "pki/revocation/responder.h"

#include "core/text.h"

namespace rnsign::revocation {
namespace {

// RFC 6960, section 4.2.2.2.
absl::Status CheckDelegate(const x509::Certificate& certificate, absl::Time now) {
  RNSIGN_ASSIGN(const x509::Purposes purposes, certificate.claims.ReadPurposes());
  if (std::ranges::count(purposes, oid::kOcspSigning) == 0)
    return Invalid("it lacks the purpose ocsp_signing; issue it with --profile ocsp-responder");
  constexpr uint8_t kSigning = x509::kDigitalSignature | x509::kContentCommitment;
  if ((certificate.claims.key_usage.value_or(kSigning) & kSigning) == 0)
    return Invalid("its key usage lacks digital_signature");
  if (certificate.not_after <= now)
    return Invalid("it expired at ", TimeText(certificate.not_after));
  if (certificate.not_before > now)
    return Invalid("it is not valid until ", TimeText(certificate.not_before));
  return absl::OkStatus();
}

absl::StatusOr<Responder> ChooseDelegate(const x509::CaCertificates& cas,
                                         const x509::CaCertificates& file, const PublicKey& key,
                                         absl::Time now) {
  absl::StatusOr<Responder> chosen = Invalid("it does not match the signing key");
  for (const auto& delegate : file) {
    if (!issue::HasKey(delegate->fields, key)) continue;
    // Of a chain, only the CA at its foot is meant, though a root may have responders too.
    const x509::CaCertificates lowest = LowestOf(cas);
    const x509::CaCertificate* issuer = FindIssuer(lowest, delegate->fields);
    const absl::Status status =
        issuer == nullptr ? Invalid("the CA of --ca-cert did not issue it, as clients demand")
                          : CheckDelegate(delegate->fields, now);
    if (!status.ok() && !chosen.ok()) chosen = status;
    if (!status.ok() || (chosen.ok() && chosen->not_after >= delegate->fields.not_after)) continue;
    const auto ca = std::ranges::find(lowest, issuer, [](const auto& each) { return each.get(); });
    chosen = Responder{*ca, delegate, delegate->fields.not_after};
  }
  return chosen;
}

}  // namespace

absl::StatusOr<Responder> Responder::Load(const std::filesystem::path& ca_certificate,
                                          const std::filesystem::path& delegate,
                                          const PublicKey& key, Algorithm algorithm,
                                          absl::Time now) {
  RNSIGN_ASSIGN(x509::CaCertificates cas, x509::LoadCaCertificates(ca_certificate));
  if (delegate.empty()) {
    if (std::ranges::none_of(cas, [&](const auto& ca) { return issue::HasKey(ca->fields, key); })) {
      return Invalid(x509::CaLabel(ca_certificate), ": it does not match the signing key; for a ",
                     "delegated responder's key, give --responder-cert");
    }
    std::vector<std::string> about_issuing;
    RNSIGN_ASSIGN(const auto authority,
                  issue::Authority::Load(ca_certificate, key, algorithm, now,
                                         {issue::Rules::kCurrent, about_issuing}));
    RNSIGN_TRY(authority.is_at_foot);
    return Responder{authority.chain.front(), nullptr, authority.not_after};
  }
  std::erase_if(cas, [&](const auto& ca) { return ca->fields.not_after <= now; });
  if (cas.empty()) return Invalid(x509::CaLabel(ca_certificate), ": it has expired");
  RNSIGN_ASSIGN(const x509::CaCertificates file, x509::LoadCaCertificates(delegate));
  absl::StatusOr<Responder> responder = ChooseDelegate(cas, file, key, now);
  RNSIGN_TRY(
      Annotate(responder.status(), "the responder's certificate " + Quote(delegate.native())));
  if (responder->delegate->fields.claims.Find(oid::kOcspNoCheck) == nullptr) {
    responder->warnings.emplace_back(
        "the responder's certificate lacks the mark of ocsp_no_check, so some clients will want "
        "its own status too");
  }
  return responder;
}

}  // namespace rnsign::revocation
