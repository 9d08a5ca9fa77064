#include "pki/issue/new_ca.h"

#include <absl/time/clock.h>

#include "core/file.h"
#include "core/replacement.h"
#include "pki/issue/request_validator.h"
#include "pki/issue/screening.h"
#include "pki/record/adding.h"
#include "pki/x509/serial.h"

namespace rnsign::issue {
namespace {

struct Made {
  Entry entry;
  std::string der, chain_pem;
};

absl::StatusOr<Made> Sign(const CaSigner& signer, const CertificateForm& form, Entry entry) {
  RNSIGN_ASSIGN(entry.signature, signer.Sign(form.Body(entry)));
  std::string der = form.Der(entry);
  return Made{std::move(entry), std::move(der)};
}

absl::StatusOr<Made> MakeRoot(const CaSigner& signer, const NewCaOptions& options,
                              record::Database* database) {
  const Profile& profile = options.terms.profile;
  const std::string public_key = signer.key.Der();
  if (database != nullptr)
    RNSIGN_TRY(Annotate(CheckNotCompromised(*database, public_key), "the new CA"));
  Draft draft{.subject = options.subject, .public_key = public_key, .usage = profile.usage};
  RNSIGN_ASSIGN(draft.key, x509::SubjectKey::Read(public_key));
  RNSIGN_ASSIGN(const x509::Period period,
                profile.lifetime.PeriodAt(absl::Now(), absl::InfinitePast()));
  const CertificateForm form({options.subject, draft.key.Id()}, signer.options.algorithm, profile,
                             period);
  Entry entry{.subject = x509::NameText(options.subject)};
  WarnOfCaProfile(profile, {Rules::kCurrent, entry.warnings});
  RNSIGN_TRY(form.Fill(draft, entry));
  return Sign(signer, form, std::move(entry));
}

absl::StatusOr<Made> MakeIntermediate(const CaSigner& signer, const NewCaOptions& options,
                                      record::Database* database) {
  RNSIGN_ASSIGN(const Terms terms,
                Terms::Settle(options.terms, signer.key, signer.options.algorithm, absl::Now(),
                              Rules::kCurrent));
  const CertificateForm form(terms);
  Entry entry;
  entry.der = options.public_key;
  entry.warnings = terms.warnings;
  entry.assignment =
      std::make_shared<Assignment>(Assignment{.subject = options.subject, .takes_bare_key = true});
  RequestValidator{terms, form}.Validate(entry);
  if (database != nullptr) {
    RNSIGN_TRY(CheckNotRevoked(*database, terms.authority.chain));
    RNSIGN_ASSIGN(const Screening screening, Screening::Begin(*database, terms));
    RNSIGN_TRY(screening.Judge(entry, /*warns=*/true).status());
  }
  if (entry.outcome != Outcome::kIssued) return Invalid("the new CA: ", entry.reason);
  RNSIGN_ASSIGN(Made made, Sign(signer, form, std::move(entry)));
  made.chain_pem = terms.authority.chain_pem;
  return made;
}

// A root cannot be revoked, so the record has it only as an issuer.
absl::Status Record(record::Database& database, const NewCaOptions& options, const Made& made) {
  return database.sql().Writing([&]() -> absl::Status {
    if (!options.public_key.empty()) {
      RNSIGN_ASSIGN(const record::Summary summary, record::Summary::Of(made.der));
      RNSIGN_TRY(Add(database, summary).status());
    }
    return database.AddIssuer(x509::Certificate::Read(made.der)->claims.subject).status();
  });
}

}  // namespace

absl::StatusOr<NewCa> MakeCa(const CaSigner& signer, const NewCaOptions& options) {
  RNSIGN_TRY(record::Database::CheckIsApart(options.database, options.output));
  RNSIGN_ASSIGN(Replacement output, Replacement::Begin(options.output));
  if (std::error_code ignored; exists(output.path(), ignored))
    return absl::AlreadyExistsError(Quote(options.output.native()) +
                                    " already exists, and will not be overwritten");
  std::optional<record::Database> database;
  if (!options.database.empty()) {
    RNSIGN_ASSIGN(database, record::Database::Open(options.database, record::IfMissing::kCreate));
  }
  const auto make = options.public_key.empty() ? MakeRoot : MakeIntermediate;
  RNSIGN_ASSIGN(Made made, make(signer, options, database ? &*database : nullptr));
  if (database) RNSIGN_TRY(Record(*database, options, made));
  RNSIGN_TRY(output.Write(x509::CertificatePem(made.der) + made.chain_pem));
  RNSIGN_TRY(output.Commit());
  return NewCa{made.entry.subject, x509::SerialText(made.entry.serial),
               made.entry.validity->not_after, std::move(made.entry.warnings)};
}

}  // namespace rnsign::issue
