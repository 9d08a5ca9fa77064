#include "pki/issue/screening.h"

#include "pki/x509/distinguished_name.h"

namespace rnsign::issue {
namespace {

absl::StatusOr<std::string> ObjectionToKey(record::Database& database,
                                           std::string_view key_sha256) {
  RNSIGN_ASSIGN(const std::string serial, FindCompromise(database, key_sha256));
  if (serial.empty()) return "";
  return absl::StrCat("its key is that of the certificate ", x509::SerialText(serial),
                      ", which was revoked as compromised");
}

}  // namespace

absl::Status CheckNotCompromised(record::Database& database, std::string_view public_key) {
  RNSIGN_ASSIGN(const std::string objection,
                ObjectionToKey(database, record::KeySha256(public_key)));
  return objection.empty() ? absl::OkStatus() : Invalid(objection);
}

absl::Status CheckNotRevoked(record::Database& database, const x509::CaCertificates& chain) {
  for (const auto& link : chain) {
    const x509::Certificate& fields = link->fields;
    const std::string name = "the certificate of " + x509::QuoteName(fields.claims.subject);
    RNSIGN_ASSIGN(const auto standing, StandingOf(database, fields.issuer, fields.serial));
    if (standing.revocation)
      return Invalid(name, " was ", standing.revocation->Text(), ", so what it signs is not valid");
    RNSIGN_TRY(Annotate(CheckNotCompromised(database, fields.claims.public_key), name));
  }
  return absl::OkStatus();
}

absl::StatusOr<Screening> Screening::Begin(record::Database& database, const Terms& terms) {
  Screening screening(database, terms);
  RNSIGN_ASSIGN(screening.has_compromises_, HasCompromises(database));
  for (const auto& ca : terms.old_ca.certificates) {
    RNSIGN_ASSIGN(const std::string objection,
                  ObjectionToKey(database, record::KeySha256(ca->fields.claims.public_key)));
    screening.distrusts_old_ca_ |= !objection.empty();
  }
  return screening;
}

absl::StatusOr<std::string> Screening::ObjectionToRenewal(const record::Standing& old) const {
  if (old.id == 0 && distrusts_old_ca_)
    return "the record lacks it, and a key of its old chain was revoked as compromised";
  if (old.revocation) return "it was " + old.revocation->Text();
  if (old.renewed_by != 0 && terms_.picks_renewals) return "another job has just renewed it";
  // Otherwise an earlier certificate would bring back a device that was shut out.
  constexpr int kMostGenerations = 100'000;  // In case a record has been edited into a circle.
  record::Standing later = old;
  for (int step = 0; later.renewed_by != 0 && step < kMostGenerations; ++step) {
    RNSIGN_ASSIGN(later, StandingOf(database_, later.renewed_by));
  }
  return later.revocation ? "its latest renewal was " + later.revocation->Text() : "";
}

absl::StatusOr<record::Id> Screening::Judge(Entry& entry, bool warns) const {
  const auto warn = [&](bool condition, std::string_view text) {
    if (warns && condition) entry.warnings.emplace_back(text);
  };
  record::Standing old;
  std::string objection;
  if (!entry.old_serial.empty()) {
    RNSIGN_ASSIGN(old, StandingOf(database_, entry.old_issuer, entry.old_serial));
    // The renewal that an earlier run made is no rival of itself.
    if (entry.is_adopted) old.renewed_by = 0;
    RNSIGN_ASSIGN(objection, ObjectionToRenewal(old));
    warn(objection.empty() && old.id == 0,
         "the record lacks it, and cannot say whether it was revoked");
    warn(objection.empty() && old.renewed_by != 0, "it has been renewed before");
  }
  if (objection.empty() && has_compromises_) {
    RNSIGN_ASSIGN(objection, ObjectionToKey(database_, entry.key_sha256));
    warn(!objection.empty() && terms_.picks_renewals && !entry.is_adopted,
         objection + "; it is skipped, and should be revoked too");
  }
  if (!entry.is_adopted && !objection.empty())
    entry.Reject(objection, terms_.picks_renewals ? Outcome::kSkipped : Outcome::kRefused);
  if (!entry.is_adopted || !warns) return old.id;

  RNSIGN_ASSIGN(const record::Standing own,
                StandingOf(database_, terms_.authority.certificate().claims.subject, entry.serial));
  const std::string issued =
      "the run that stopped had issued it as " + x509::SerialText(entry.serial);
  if (own.revocation) entry.warnings.push_back(issued + ", which was " + own.revocation->Text());
  warn(!own.revocation && !objection.empty(),
       issued + ", which you may want to revoke, since now " + objection);
  return old.id;
}

}  // namespace rnsign::issue
