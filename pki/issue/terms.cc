#include "pki/issue/terms.h"

#include "core/text.h"
#include "pki/x509/syntax.h"

namespace rnsign::issue {
namespace {

// For verifiers whose clocks run behind.
constexpr absl::Duration kBackdate = absl::Minutes(5);
constexpr absl::Duration kAppleLimit = absl::Hours(24 * 825);

// The default profile is for both ends of TLS, and a CA may be for only one.
absl::Status NarrowToTheCa(Terms& terms, const Findings& findings) {
  const absl::Status server = terms.authority.CheckPurpose(oid::kServerAuth);
  const absl::Status client = terms.authority.CheckPurpose(oid::kClientAuth);
  if (server.ok() == client.ok()) return absl::OkStatus();
  const std::string name = server.ok() ? "server" : "client";
  RNSIGN_ASSIGN(const Profile narrower, FindProfile(name));
  terms.profile.usage = narrower.usage;
  findings.Warn((server.ok() ? client : server).message(), "; so the profile is '", name, "'");
  return absl::OkStatus();
}

absl::Status CheckUsage(const x509::Usage& usage, const Authority& authority) {
  for (const std::string& purpose : usage.purposes) {
    RNSIGN_TRY(authority.CheckPurpose(purpose));
    if (der::HasLargeArc(purpose)) {
      return Invalid("the purpose ", der::OidText(purpose),
                     " has an arc of over 31 bits, which Go cannot read");
    }
  }
  return Annotate(usage.CheckForClients(), "the profile");
}

absl::Status CheckUrls(const Profile& profile) {
  for (const auto* urls : {&profile.crl_urls, &profile.ocsp_urls, &profile.issuer_urls}) {
    for (const std::string& url : *urls)
      RNSIGN_TRY(Annotate(x509::CheckUri(url), "the profile's URL " + Quote(url)));
  }
  return absl::OkStatus();
}

void SetValidity(Terms& terms, const Findings& findings) {
  terms.not_before = std::max(absl::FromTimeT(absl::ToTimeT(terms.now - kBackdate)),
                              terms.authority.certificate().not_before);
  // Both ends are inclusive.
  const absl::Time end = terms.not_before + absl::Hours(24 * terms.profile.days) - absl::Seconds(1);
  terms.not_after = std::min(end, terms.authority.not_after);
  if (terms.not_after == end) return;
  findings.Warn("the CA's chain expires at ", TimeText(terms.not_after),
                ", so the certificates' validity is clamped to end then too");
}

}  // namespace

absl::StatusOr<Terms> Terms::Settle(const TermsOptions& options, const PublicKey& key,
                                    Algorithm algorithm, absl::Time now, Rules rules) {
  Terms terms{.rules = rules, .algorithm = algorithm, .now = now, .profile = options.profile};
  const Findings findings{rules, terms.warnings};
  RNSIGN_ASSIGN(terms.authority,
                Authority::Load(options.ca_certificate, key, algorithm, now, findings));
  if (!options.old_ca_certificate.empty()) {
    RNSIGN_ASSIGN(terms.old_ca, OldCa::Load(options.old_ca_certificate, findings));
  }

  const bool gives_way = rules == Rules::kCurrent && !options.profile_was_chosen;
  if (options.profile.keep_usage && !terms.is_renewal())
    return Invalid("a profile with keep_usage is only for --renew");
  terms.keeps_usage = terms.is_renewal() && (gives_way || options.profile.keep_usage);
  if (!terms.keeps_usage) {
    if (gives_way) RNSIGN_TRY(NarrowToTheCa(terms, findings));
    if (rules == Rules::kCurrent && terms.profile.usage.Has(oid::kTimeStamping))
      terms.profile.usage.key_usage &= x509::kDigitalSignature | x509::kContentCommitment;
    const x509::Usage& usage = terms.profile.usage;
    RNSIGN_TRY(findings.Object(CheckUsage(usage, terms.authority)));
    if ((usage.Has(oid::kServerAuth) || usage.Has(oid::kClientAuth)) &&
        (usage.key_usage & x509::kDigitalSignature) == 0)
      findings.Warn("the profile's key usage lacks digital_signature, which TLS 1.3 needs");
  }
  RNSIGN_TRY(findings.Object(CheckUrls(terms.profile)));
  if (terms.authority.path)
    RNSIGN_TRY(findings.Object(terms.authority.path->CheckPolicies(terms.profile.policies)));
  SetValidity(terms, findings);
  return terms;
}

bool Terms::are_too_long_for_apple() const { return not_after - not_before >= kAppleLimit; }

}  // namespace rnsign::issue
