#include "pki/import/crl_import.h"

#include "core/text.h"
#include "pki/record/revocations.h"
#include "pki/record/search.h"
#include "pki/x509/crl.h"
#include "pki/x509/crl_file.h"
#include "pki/x509/distinguished_name.h"
#include "pki/x509/serial.h"

namespace rnsign::import {
namespace {

absl::Status CheckSigner(const x509::Crl& crl, const x509::CaCertificates& cas) {
  for (const auto& ca : cas) {
    const auto key = x509::SubjectKey::Read(ca->fields.claims.public_key);
    if (ca->IsNamed(crl.heading.issuer) && key.ok() && Verify(crl.parts, *key).ok())
      return absl::OkStatus();
  }
  return Invalid("it is a CRL of ", x509::QuoteName(crl.heading.issuer),
                 "; give the certificate of the CA that signed it as --ca-cert");
}

// Needs: a writing transaction.
absl::Status TakeCrl(const std::string& name, const x509::Crl& crl, record::Database& database,
                     Intake& intake) {
  bool is_whole = true;
  RNSIGN_TRY(crl.ForEachEntry([&](std::string_view serial,
                                  const x509::Revocation& revocation) -> absl::Status {
    if (revocation.reason == x509::Reason::kRemoveFromCrl) return absl::OkStatus();
    RNSIGN_ASSIGN(const record::Standing standing,
                  StandingOf(database, crl.heading.issuer, serial));
    if (standing.id != 0) return intake.Revoke(standing, revocation);
    is_whole = false;
    intake.Refuse(
        name, Invalid("it revokes ", x509::SerialText(serial),
                      ", which the record lacks; import that certificate, and then the CRL again"));
    return absl::OkStatus();
  }));
  // With its number, the record could replace this CRL by one that revokes less.
  if (!is_whole) return absl::OkStatus();
  RNSIGN_ASSIGN(const record::Id issuer, database.AddIssuer(crl.heading.issuer));
  return RaiseCrlNumber(database, issuer, crl.heading.number);
}

}  // namespace

absl::Status ImportCrls(const std::string& path, const x509::CaCertificates& cas,
                        record::Database& database, Intake& intake) {
  const std::string name = Quote(path);
  const absl::StatusOr<x509::CrlFile> file = x509::CrlFile::Load(path);
  if (!file.ok() || file->has_other_blocks) {
    intake.Refuse("", file.ok() ? Invalid(name, " has CRLs and other objects; keep them apart")
                                : file.status());
    return absl::OkStatus();
  }
  for (const std::string& der : file->ders) {
    const absl::StatusOr<x509::Crl> crl = x509::Crl::Read(der);
    absl::Status fault = crl.ok() ? CheckSigner(*crl, cas) : crl.status();
    if (fault.ok()) fault = crl->ForEachEntry([](auto&&...) { return absl::OkStatus(); });
    if (fault.ok()) {
      RNSIGN_TRY(database.sql().Writing([&] { return TakeCrl(name, *crl, database, intake); }));
    } else {
      intake.Refuse(name, fault);
    }
  }
  return absl::OkStatus();
}

}  // namespace rnsign::import
