#include "pki/issue/request_validator.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "pki/issue/extensions.h"
#include "pki/issue/left_out.h"
#include "pki/issue/name_limits.h"
#include "pki/issue/names.h"
#include "pki/issue/renewal.h"

namespace rnsign::issue {
namespace {

using x509::Claims;
using x509::DistinguishedName;
using x509::SubjectKey;

absl::StatusOr<SubjectKey> ReadKey(const Claims& claims, const Profile& profile,
                                   const Findings& findings) {
  RNSIGN_ASSIGN(const SubjectKey key, SubjectKey::Read(claims.public_key));
  const size_t least = key.is_rsa() ? profile.min_rsa_bits : profile.min_ec_bits;
  // Some generators leave a modulus one bit short.
  if (key.bits + size_t{key.is_rsa()} < least)
    return Invalid("its key has ", key.bits, " bits, and the profile needs at least ", least);
  RNSIGN_TRY(findings.Object(key.CheckForClients()));
  if (key.kind == x509::KeyKind::kRsaPss)
    findings.Warn("its key is marked for PSS alone, so Go and browsers cannot use it");
  return key;
}

// Gives the draft its subject, and views of that.
absl::StatusOr<DistinguishedName> SettleSubject(const Terms& terms, std::string_view asked,
                                                Draft& draft, const Findings& findings) {
  draft.subject = asked;
  RNSIGN_ASSIGN(DistinguishedName subject, DistinguishedName::Read(draft.subject));
  if (!terms.profile.fixed_subject.empty()) {
    draft.subject = FixSubject(terms.profile.fixed_subject, subject, findings);
    RNSIGN_ASSIGN(subject, DistinguishedName::Read(draft.subject));
  }
  RNSIGN_TRY(findings.Object(subject.CheckForClients()));
  if (const absl::Status status = subject.CheckForLinters(); !status.ok())
    findings.Warn("its subject does not follow RFC 5280: ", status.message());
  return subject;
}

absl::Status CheckNewCa(const Terms& terms, const DistinguishedName& subject, const Draft& draft) {
  if (subject.attributes.empty()) return Invalid("its subject is empty, which a CA's cannot be");
  for (const auto& link : terms.authority.chain) {
    const Claims& above = link->fields.claims;
    const auto key = SubjectKey::Read(above.public_key);
    if (link->IsNamed(draft.subject) || (key.ok() && key->material == draft.key.material))
      return Invalid("it has the name or the key of ", x509::QuoteName(above.subject),
                     ", a CA above it");
  }
  return absl::OkStatus();
}

// Needs: the draft has its key and its usage.
absl::Status Complete(const Terms& terms, const Claims& claims, Draft& draft, Entry& entry,
                      const Findings& findings) {
  const auto subject = SettleSubject(terms, claims.subject, draft, findings);
  RNSIGN_TRY(Annotate(subject.status(), "its subject"));
  entry.subject = subject->Text();
  if (!entry.subject.empty() && absl::EqualsIgnoreCase(entry.subject, terms.authority.subject)) {
    RNSIGN_TRY(findings.Object(
        Invalid("its subject is the CA's own, so verifiers would take it for self-issued")));
  }

  if (terms.profile.is_ca) {
    RNSIGN_TRY(CheckNewCa(terms, *subject, draft));
  } else {
    draft.usage.key_usage &= x509::KeyUsagesOf(draft.key.kind);
  }
  if (draft.usage.key_usage == 0) {
    return Invalid("none of ", terms.keeps_usage ? "its" : "the profile's",
                   " key usages suits its type of key");
  }
  if (const absl::Status status = draft.usage.CheckForClients(); !status.ok()) {
    if (terms.keeps_usage) findings.Warn("like the old one, ", status.message());
    if (!terms.keeps_usage) RNSIGN_TRY(findings.Object(status));
  }

  draft.public_key = claims.public_key;
  draft.names = claims.names;
  RNSIGN_TRY(
      SettleNames(*subject, /*may_add=*/!terms.keeps_usage && !draft.is_ca(), draft, findings));
  RNSIGN_TRY(CheckNameLimits(terms, *subject, draft, findings));
  return CopyExtensions(claims, terms.profile.copy_extensions, draft);
}

// Gives the draft its key, once that is shown to be sound.
absl::StatusOr<Claims> ReadRequest(const Terms& terms, std::string_view der, bool takes_bare_key,
                                   Draft& draft, const Findings& findings) {
  auto request = x509::Request::Read(der);
  if (!request.ok() && x509::Certificate::Read(der).ok())
    return Invalid("it is a certificate, not a request; see --renew");
  if (!request.ok() && takes_bare_key) {
    Claims claims{.subject = {"\x30\x00", 2}, .public_key = der};
    RNSIGN_ASSIGN(draft.key, ReadKey(claims, terms.profile, findings));
    RNSIGN_TRY(draft.key.CheckPoint());
    return claims;
  }
  if (!request.ok() && SubjectKey::Read(der).ok())
    return Invalid("it is a public key, not a request; those go in a table's column 'public_key'");
  RNSIGN_TRY(request.status());
  RNSIGN_ASSIGN(draft.key, ReadKey(request->claims, terms.profile, findings));
  RNSIGN_ASSIGN(const Hash hash, x509::Verify(request->parts, draft.key));
  if (hash == Hash::kSha1) findings.Warn("the request is signed with SHA-1");
  if (!request->has_right_version) findings.Warn("the request's version field is not 0");
  return std::move(request->claims);
}

absl::Status DraftForRequest(const Terms& terms, std::string_view der, Draft& draft, Entry& entry,
                             const Findings& findings) {
  static const Assignment kNone;
  const Assignment& assignment = entry.assignment ? *entry.assignment : kNone;
  absl::StatusOr<Claims> claims =
      ReadRequest(terms, der, assignment.takes_bare_key, draft, findings);
  if (!claims.ok() && !assignment.key_column.empty())
    return Annotate(claims.status(), assignment.key_column);
  RNSIGN_TRY(claims.status());
  if (!terms.profile.is_ca &&
      (claims->is_ca || (claims->key_usage.value_or(0) & x509::kKeyCertSign) != 0))
    findings.Warn("it asks to be a CA, and gets a leaf certificate");
  assignment.ApplyTo(*claims, findings);
  draft.usage = terms.profile.usage;
  RNSIGN_TRY(assignment.BlameColumns(Complete(terms, *claims, draft, entry, findings)));
  ReportLeftOut(terms, *claims, draft, findings);
  return absl::OkStatus();
}

absl::Status DraftForRenewal(const Terms& terms, std::string_view der, Draft& draft, Entry& entry,
                             const Findings& findings) {
  const auto old = x509::Certificate::Read(der);
  if (!old.ok() && x509::Request::Read(der).ok())
    return Invalid("it is a request, and --renew takes certificates");
  RNSIGN_TRY(old.status());
  if (terms.is_recorded)
    std::tie(entry.old_issuer, entry.old_serial) = std::tie(old->issuer, old->serial);
  const auto is_it = [&](const auto& ca) { return ca->fields.parts.body == old->parts.body; };
  if (std::ranges::any_of(terms.old_ca.certificates, is_it)) {
    entry.Reject("it is one of the old CA's own certificates", Outcome::kSkipped);
    return absl::OkStatus();
  }
  if (old->claims.is_ca) return Invalid("it is a CA's certificate, and only leaves are renewed");
  const OldIssuer* issuer = terms.old_ca.IssuerOf(*old);
  if (issuer == nullptr) {
    return Invalid("it was not issued by the old CA: its issuer or its signature does not match",
                   terms.is_recorded ? "; name its CA with --old-ca-cert" : "");
  }
  if (old->not_after < terms.now) findings.Warn("it expired at ", TimeText(old->not_after));
  RNSIGN_ASSIGN(draft.key, ReadKey(old->claims, terms.profile, findings));

  const absl::StatusOr<x509::Usage> had = UsageOf(*old, *issuer);
  RNSIGN_TRY(findings.Object(had.status()));
  draft.usage = terms.profile.usage;
  if (terms.keeps_usage) {
    RNSIGN_ASSIGN(draft.usage, KeepUsage(terms, *old, *had, findings));
    draft.states_key_usage = old->claims.key_usage.has_value();
  }
  RNSIGN_TRY(Complete(terms, old->claims, draft, entry, findings));
  if (const std::string gains = had.ok() ? FindGains(*old, *issuer, *had, draft) : "";
      !gains.empty()) {
    if (terms.keeps_usage && !terms.profile.keep_usage)
      return Invalid("it would gain ", gains, "; name a profile to renew it so");
    findings.Warn("the renewal gains ", gains);
  }
  if (terms.keeps_lifetime) RNSIGN_TRY(KeepLifetime(terms, *old, draft, findings));
  const bool stays_with_ca = StaysWithItsCa(terms, *old);
  if (stays_with_ca && terms.picks_renewals) RNSIGN_TRY(CheckCanEndLater(terms, *old));
  if (terms.is_recorded && terms.keeps_usage)
    KeepExtensions(terms.profile, *old, stays_with_ca, draft);
  ReportLeftOut(terms, old->claims, draft, findings);
  return absl::OkStatus();
}

}  // namespace

void RequestValidator::Validate(Entry& entry) const {
  if (entry.outcome != Outcome::kIssued) return;
  const std::string der = std::exchange(entry.der, {});
  const size_t of_its_file = entry.warnings.size();
  Draft draft;
  absl::Status status = (terms.is_renewal() ? DraftForRenewal : DraftForRequest)(
      terms, der, draft, entry, {terms.rules, entry.warnings});
  if (status.ok() && entry.outcome == Outcome::kIssued) status = form.Fill(draft, entry);
  if (const auto assignment = std::move(entry.assignment)) entry.file = assignment->file;
  if (status.ok()) return;
  entry.file.clear();
  entry.warnings.resize(of_its_file);
  entry.Reject(status.message());
}

}  // namespace rnsign::issue
