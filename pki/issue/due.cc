#include "pki/issue/due.h"

#include <set>

#include "core/hash.h"
#include "pki/record/search.h"
#include "pki/x509/serial.h"
#include "pki/x509/times.h"

namespace rnsign::issue {
namespace {

void Count(const record::Found& found, absl::Time now, absl::Time earliest,
           DueCertificates::Counts& counts) {
  if (found.not_after < earliest) {
    counts.missed += size_t{!found.is_ca};
  } else if (found.is_ca) {
    ++counts.cas;
  } else {
    ++counts.leaves;
    const bool is_in_first_half = found.not_after - now > now - found.not_before.value_or(now);
    counts.aged += size_t{!found.is_renewal || !is_in_first_half};
  }
}

}  // namespace

absl::StatusOr<DueCertificates> DueCertificates::Open(record::Database& database,
                                                      const x509::CaCertificates& issuers,
                                                      const DueSelection& selection) {
  std::set<record::Id> issuer_ids;
  for (const auto& issuer : issuers) {
    RNSIGN_ASSIGN(const record::Id id, database.KnownIssuer(issuer->fields.claims.subject));
    issuer_ids.insert(id);
  }
  DueCertificates due(database);
  Hasher hasher(Hash::kSha256);
  const auto& [rule, at, last] = selection;
  const absl::Time earliest = at - rule.ended_within;
  const record::Query query{.pattern = rule.pattern,
                            .ends_from = earliest - rule.ending_within,
                            .ends_until = at + rule.ending_within};
  RNSIGN_TRY(ForEachCertificate(database, query, [&](const record::Found& found) {
    const bool was_renewed = found.renewed_by != 0 && found.renewed_by <= last;
    if (found.id > last || was_renewed || !issuer_ids.contains(found.issuer))
      return absl::OkStatus();
    if (!found.revocation) Count(found, at, earliest, due.counts_);
    if (found.is_ca || found.not_after < earliest) return absl::OkStatus();
    due.ids_.push_back(found.id);
    hasher.Update(AsBytes(der::Write(der::kInteger, found.serial)));
    return absl::OkStatus();
  }));
  due.fingerprint_ = absl::BytesToHexString(AsText(hasher.Finish()));
  return due;
}

absl::StatusOr<Entry> DueCertificates::Read(size_t number) const {
  Entry entry{.source = database_->path().native(),
              .starts_source = number == 0,
              .fraction_read = static_cast<double>(number + 1) / static_cast<double>(ids_.size())};
  RNSIGN_ASSIGN(entry.der, record::DerOf(*database_, ids_[number]));
  RNSIGN_TRY(
      record::ForEachCertificate(*database_, {.id = ids_[number]}, [&](const record::Found& found) {
        entry.old_serial = found.serial;
        if (!entry.der.empty()) {
          entry.sha256 = Sha256Hex(entry.der);
        } else if (found.revocation) {
          entry.Reject("it was " + found.revocation->Text(), Outcome::kSkipped);
        } else {
          entry.Reject(
              "the record has only its line of an index; give the certificate to `rnsign certs "
              "import`");
        }
        return absl::OkStatus();
      }));
  return entry;
}

absl::StatusOr<std::vector<Part>> DueCertificates::Next() {
  std::vector<Part> parts;
  for (; next_ < ids_.size() && parts.size() < kMaxPartsAtOnce; ++next_) {
    RNSIGN_ASSIGN(Entry entry, Read(next_));
    parts.push_back({.source = entry.source, .decoded = std::move(entry)});
  }
  return parts;
}

}  // namespace rnsign::issue
