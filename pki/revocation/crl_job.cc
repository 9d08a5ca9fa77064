#include "pki/revocation/crl_job.h"

#include <absl/time/clock.h>

#include "core/replacement.h"
#include "pki/issue/authority.h"
#include "pki/record/revocations.h"
#include "pki/x509/crl_file.h"
#include "pki/x509/distinguished_name.h"
#include "pki/x509/times.h"

namespace rnsign::revocation {
namespace {

// The CRL that is to be replaced.
struct OldCrl {
  BigInt number;
  std::optional<absl::Time> time;  // Missing if there is none.
  bool is_pem = false;
};

// Refuses a file that has anything but a CRL of this CA.
absl::StatusOr<OldCrl> ReadOldCrl(const std::filesystem::path& path,
                                  const x509::CaCertificate& ca) {
  if (std::error_code ignored; !exists(path, ignored)) return OldCrl();
  RNSIGN_ASSIGN(const x509::CrlFile file, x509::CrlFile::Load(path));
  if (file.ders.empty()) return OldCrl();
  const auto refuse = [&](std::string_view what) {
    return absl::AlreadyExistsError(
        absl::StrCat(Quote(path.native()), " ", what, ", and will not be replaced"));
  };
  if (file.ders.size() > 1 || file.has_other_blocks)
    return refuse("holds more than one CRL, or other objects too");
  const absl::StatusOr<x509::Crl> crl = x509::Crl::Read(file.ders.front());
  if (!crl.ok()) return refuse("is not a CRL");
  const x509::CrlHeading& heading = crl->heading;
  if (!ca.IsNamed(heading.issuer))
    return refuse("is the CRL of " + x509::QuoteName(heading.issuer));
  // Verifiers take a CRL only from the key that signed the certificate.
  const auto key = x509::SubjectKey::Read(ca.fields.claims.public_key);
  if (!key.ok() || !Verify(crl->parts, *key).ok())
    return refuse("is the CRL of another key of this CA, whose certificates still need it");
  return OldCrl{heading.number, heading.this_update, file.is_pem};
}

absl::StatusOr<BigInt> ChooseNumber(const CrlOptions& options, const BigInt& in_record,
                                    const BigInt& in_file) {
  const BigInt last = std::max(in_record, in_file);
  if (!options.number && in_file > in_record) {
    return absl::FailedPreconditionError(absl::StrCat(
        Quote(options.output.native()), " has the number ", in_file.get_str(),
        ", which is not from ",
        "this record, so it may list revocations that the record lacks. Give it to `rnsign certs ",
        "import`, or pass --number ", BigInt(last + 1).get_str(), " to go on without them"));
  }
  BigInt number = options.number.value_or(last + 1);
  if (number <= last)
    return Invalid("--number must be above ", last.get_str(), ", which has been used");
  if (!x509::FitsCrl(number)) return Invalid("the CRL's number would pass the limit of 20 bytes");
  return number;
}

// Takes the next number, and gives the entries as they are at that moment.
// Needs: a writing transaction.
absl::StatusOr<std::string> TakeEntries(record::Database& database, record::Id issuer,
                                        const CrlOptions& options, const OldCrl& old,
                                        CrlSummary& summary) {
  // So that the string never moves, with room for the rest of the list. Untouched room is free.
  constexpr size_t kEntryBytes = 80, kRestBytes = size_t{128} << 10;
  RNSIGN_ASSIGN(const BigInt in_record, CrlNumberOf(database, issuer));
  x509::CrlHeading& heading = summary.heading;
  RNSIGN_ASSIGN(heading.number, ChooseNumber(options, in_record, old.number));
  RNSIGN_TRY(RaiseCrlNumber(database, issuer, heading.number));
  heading.this_update = x509::ToSecond(absl::Now());
  heading.next_update = heading.this_update + options.valid_for;
  // After a run under a clock that was set ahead, the old list's time cannot be trusted.
  const bool drops_expired = !options.keeps_expired && old.time <= heading.this_update;

  RNSIGN_ASSIGN(const size_t most, CountRevocations(database, issuer));
  std::string entries;
  entries.reserve(most * kEntryBytes + kRestBytes);
  RNSIGN_TRY(ForEachRevocation(database, issuer, drops_expired ? old.time : std::nullopt,
                               [&](std::string_view serial, const x509::Revocation& revocation) {
                                 AppendCrlEntry(serial, revocation, entries);
                                 ++summary.entries;
                               }));
  return entries;
}

absl::Status WritePem(std::string_view der, Replacement& output) {
  constexpr size_t kPieceBytes = 4096 * x509::kPemLineBytes;
  std::string pem = absl::StrCat(x509::kCrlBegin, "\n");
  for (size_t at = 0; at < der.size(); at += kPieceBytes, pem.clear()) {
    x509::AppendPemLines(der.substr(at, kPieceBytes), pem);
    RNSIGN_TRY(output.Write(pem));
  }
  return output.Write(absl::StrCat(x509::kCrlEnd, "\n"));
}

}  // namespace

absl::StatusOr<CrlSummary> WriteCrl(const issue::CaSigner& signer, const CrlOptions& options) {
  const Algorithm algorithm = signer.options.algorithm;
  std::vector<std::string> about_issuing;
  RNSIGN_ASSIGN(const auto authority,
                issue::Authority::Load(options.ca_certificate, signer.key, algorithm, absl::Now(),
                                       {issue::Rules::kCurrent, about_issuing}));
  RNSIGN_TRY(authority.is_at_foot);
  RNSIGN_TRY(record::Database::CheckIsApart(options.database, options.output));
  const x509::Claims& ca = authority.certificate().claims;
  if ((ca.key_usage.value_or(x509::kCrlSign) & x509::kCrlSign) == 0) {
    return Invalid(x509::CaLabel(options.ca_certificate),
                   ": its key usage lacks cRLSign, so verifiers would reject its CRL");
  }
  CrlSummary summary{{.issuer = std::string(ca.subject), .authority_key_id = authority.key_id}};
  if (!ca.key_usage)
    summary.warnings.emplace_back("the CA has no key usage, so strict clients will reject its CRL");

  // Runs for one file take turns from here on, so that none puts an older list over a newer.
  RNSIGN_ASSIGN(Replacement output, Replacement::Begin(options.output));
  RNSIGN_ASSIGN(const OldCrl old, ReadOldCrl(options.output, *authority.chain.front()));
  if (old.time && old.is_pem == options.as_der)
    summary.warnings.emplace_back(options.as_der
                                      ? "the file was PEM, and is now DER"
                                      : "the file was DER, and is now PEM, as --der was not given");
  RNSIGN_ASSIGN(auto database, record::Database::Open(options.database, record::IfMissing::kFail));
  RNSIGN_ASSIGN(const record::Id issuer, database.KnownIssuer(ca.subject));
  std::string crl;
  RNSIGN_TRY(database.sql().Writing([&]() -> absl::Status {
    RNSIGN_ASSIGN(crl, TakeEntries(database, issuer, options, old, summary));
    return absl::OkStatus();
  }));
  crl = CrlBody(summary.heading, algorithm, std::move(crl));
  RNSIGN_ASSIGN(const std::string signature, signer.Sign(crl));
  crl = x509::SignedCrl(std::move(crl), algorithm, signature);
  RNSIGN_TRY(options.as_der ? output.Write(crl) : WritePem(crl, output));
  RNSIGN_TRY(output.Commit());
  return summary;
}

}  // namespace rnsign::revocation
