#include "pki/import/intake.h"

#include "core/hash.h"
#include "pki/record/adding.h"
#include "pki/record/revocations.h"
#include "pki/record/search.h"
#include "pki/x509/distinguished_name.h"

namespace rnsign::import {
namespace {

// Others' serials are random, so a transaction rewrites most pages of their index: few are best.
constexpr size_t kMaxTransactionBytes = size_t{48} << 20;

bool IsRoot(const x509::Certificate& certificate) {
  const std::string_view above = certificate.AuthorityKeyId();
  return x509::IsSameName(certificate.issuer, certificate.claims.subject) &&
         (above.empty() || above == certificate.claims.key_id);
}

}  // namespace

void Intake::Refuse(std::string_view place, const absl::Status& fault, double fraction_read) {
  ++counts_.failed;
  observer_.step(place.empty() ? fault : Annotate(fault, place), fraction_read);
}

absl::Status Intake::Add(Item item) {
  const record::Summary& certificate = item.certificate;
  if (certificate.is_ca && !seen_cas_.insert(HashOf(Hash::kSha256, certificate.der)).second)
    return absl::OkStatus();
  observer_.step(absl::OkStatus(), item.fraction_read);
  waiting_bytes_ += 2 * sizeof item + 2 * certificate.der.size() + 2 * certificate.subject.size();
  waiting_.push_back(std::move(item));
  return waiting_bytes_ < kMaxTransactionBytes ? absl::OkStatus() : Flush();
}

absl::Status Intake::Flush() {
  if (waiting_.empty()) return absl::OkStatus();
  waiting_bytes_ = 0;
  return database_.sql().Writing([&]() -> absl::Status {
    for (const Item& item : std::exchange(waiting_, {})) RNSIGN_TRY(Store(item));
    return absl::OkStatus();
  });
}

absl::Status Intake::Store(const Item& item) {
  const record::Summary& certificate = item.certificate;
  // A root of version 1 has no extension to say that it is a CA.
  if (certificate.is_ca || (certificate.authority_key_id.empty() && !certificate.der.empty())) {
    RNSIGN_ASSIGN(const auto fields, x509::Certificate::Read(certificate.der));
    const bool is_root = IsRoot(fields);
    if (certificate.is_ca || is_root)
      RNSIGN_TRY(database_.AddIssuer(fields.claims.subject).status());
    counts_.roots += size_t{is_root};
    if (is_root) return absl::OkStatus();
  }
  const absl::StatusOr<record::Added> added =
      record::Add(database_, certificate,
                  {item.job, item.job ? std::optional(item.job_index) : std::nullopt, item.renews});
  if (absl::IsAlreadyExists(added.status())) {
    Refuse(item.place, added.status(), item.fraction_read);
    return absl::OkStatus();
  }
  RNSIGN_TRY(added.status());
  using As = record::Added::As;
  counts_.added += size_t{added->as == As::kNew};
  counts_.completed += size_t{added->as == As::kCompleted};
  counts_.known += size_t{added->as == As::kKnown && item.counts_if_known};
  if (!item.revocation) return absl::OkStatus();

  RNSIGN_ASSIGN(const auto standing, StandingOf(database_, certificate.issuer, certificate.serial));
  return Revoke(standing, *item.revocation);
}

absl::Status Intake::Revoke(const record::Standing& standing, const x509::Revocation& wanted) {
  const x509::Revocation revocation = record::Combine(standing.revocation, wanted);
  if (revocation == standing.revocation) return absl::OkStatus();
  ++counts_.revoked;
  return SetRevocation(database_, standing.id, revocation);
}

}  // namespace rnsign::import
