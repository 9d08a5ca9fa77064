#include "pki/issue/terms.h"

#include "core/text.h"
#include "pki/x509/syntax.h"

namespace rnsign::issue {
namespace {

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

// A length gives way to the chain. A date that was asked for stands, as the CA's certificate can be
// renewed under the same key.
absl::Status SetValidity(Terms& terms, const Findings& findings) {
  const Authority& authority = terms.authority;
  const Lifetime& lifetime = terms.profile.lifetime;
  const absl::Time ca_start = authority.certificate().not_before;
  RNSIGN_ASSIGN(terms.period, lifetime.PeriodAt(terms.now, ca_start));
  auto& [not_before, not_after] = terms.period;
  const std::string ending = "the CA's chain expires at " + TimeText(authority.not_after);
  if (not_before > authority.not_after)
    return Invalid(ending, ", before the validity would start at ", TimeText(not_before));
  if (not_before < ca_start) {
    findings.Warn("the CA's own validity starts at ", TimeText(ca_start),
                  ", so verifiers reject the certificates for any time before that");
  }
  if (not_after <= authority.not_after || terms.keeps_lifetime) return absl::OkStatus();
  if (lifetime.not_after) {
    findings.Warn(ending, ", before the certificates do. From then on verifiers reject them, ",
                  "unless the chain is renewed with the same names and keys");
  } else {
    not_after = authority.not_after;
    findings.Warn(ending, ", so the certificates' validity is clamped to end then too");
  }
  return absl::OkStatus();
}

absl::Status CheckCaProfile(const Terms& terms, const Findings& findings) {
  if (terms.is_renewal()) return Invalid("a CA's profile cannot go with --renew");
  WarnOfCaProfile(terms.profile, findings);
  return terms.authority.CheckRoomForCa(terms.profile.path_length.value_or(0));
}

}  // namespace

absl::StatusOr<Terms> Terms::Settle(const TermsOptions& options, const PublicKey& key,
                                    Algorithm algorithm, absl::Time now, Rules rules) {
  Terms terms{.rules = rules,
              .algorithm = algorithm,
              .now = now,
              .profile = options.profile,
              .keeps_lifetime = options.keeps_lifetime,
              .is_recorded = options.is_recorded,
              .picks_renewals = options.picks_renewals};
  const Findings findings{rules, terms.warnings};
  RNSIGN_ASSIGN(terms.authority,
                Authority::Load(options.ca_certificate, key, algorithm, now, findings));
  if (options.picks_renewals) RNSIGN_TRY(terms.authority.is_at_foot);
  if (!options.old_ca_certificate.empty()) {
    RNSIGN_ASSIGN(terms.old_ca, OldCa::Load(options.old_ca_certificate, findings));
  }

  if (terms.profile.is_ca) RNSIGN_TRY(CheckCaProfile(terms, findings));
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
  RNSIGN_TRY(SetValidity(terms, findings));
  return terms;
}

bool Terms::are_too_long_for_apple() const {
  return period.not_after - period.not_before >= kAppleLimit;
}

void WarnOfCaProfile(const Profile& profile, const Findings& findings) {
  if (profile.constraints.empty()) return;
  if (const absl::Status status = profile.constraints.CheckReadable(/*is_critical=*/true);
      !status.ok())
    findings.Warn("some clients will reject the new CA: ", status.message());
}

}  // namespace rnsign::issue
