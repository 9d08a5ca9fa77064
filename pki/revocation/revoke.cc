#include "pki/revocation/revoke.h"

#include <absl/container/flat_hash_set.h>
#include <absl/time/clock.h>

#include "core/date.h"
#include "core/listing.h"
#include "core/text.h"
#include "pki/record/revocations.h"
#include "pki/record/search.h"
#include "pki/revocation/targets.h"
#include "pki/x509/serial.h"
#include "pki/x509/times.h"

namespace rnsign::revocation {
namespace {

using record::Found;
using record::Id;

// All of it runs in one transaction.
class Revoker {
 public:
  Revoker(record::Database& database, const RevokeOptions& options)
      : database_(database), options_(options) {}

  absl::StatusOr<Revoked> Run(const Targets& targets) {
    if (options_.invalid_since > now_) return Invalid("--invalid-since is in the future");
    for (const Target& target : targets.list()) RNSIGN_TRY(Find(target));
    for (const std::string& name : options_.names) RNSIGN_TRY(FindNamed(name));
    if (!faults_.empty()) return Invalid(faults_.Text());
    std::ranges::sort(ids_);
    ids_.erase(std::ranges::unique(ids_).begin(), ids_.end());
    for (const Id id : ids_) RNSIGN_TRY(Change(id));
    if (!kept_.empty())
      result_.warnings.push_back("these keep the reason that they had: " + kept_.Text());
    RNSIGN_TRY(WarnOfSameKeys());
    return std::move(result_);
  }

 private:
  bool lifts() const { return options_.reason == x509::Reason::kRemoveFromCrl; }

  absl::Status Find(const Target& target) {
    record::Query query{.issuer = options_.issuer, .serial = target.serial};
    bool may_be_there = true;
    if (!target.issuer.empty()) {
      RNSIGN_ASSIGN(query.issuer, database_.FindIssuer(target.issuer));
      may_be_there = query.issuer != 0 && (options_.issuer == 0 || options_.issuer == query.issuer);
    }
    const auto refuse = [&](std::string_view why) {
      faults_.Add(absl::StrCat("the serial ", x509::SerialText(target.serial),
                               target.source.empty() ? "" : " from " + Quote(target.source), " ",
                               why));
      return absl::OkStatus();
    };
    const size_t before = ids_.size();
    if (may_be_there) {
      RNSIGN_TRY(ForEachCertificate(database_, query, [&](const Found& found) {
        ids_.push_back(found.id);
        if (!lifts() || !found.revocation || found.revocation->is_hold()) return absl::OkStatus();
        return refuse("was " + found.revocation->Text() + ", and only a hold can be lifted");
      }));
    }
    if (ids_.size() > before + 1) return refuse("is one of several CAs; choose with --ca-cert");
    if (ids_.size() > before) return absl::OkStatus();
    return refuse(options_.issuer == 0 ? "is not in the record"
                                       : "is not in the record for that CA");
  }

  absl::Status FindNamed(const std::string& name) {
    size_t matches = 0;
    const size_t before = ids_.size();
    RNSIGN_TRY(ForEachCertificate(
        database_, {.issuer = options_.issuer, .name = name}, [&](const Found& found) {
          ++matches;
          // An expired certificate still marks its key as compromised.
          if (lifts() ? found.StateAt(now_) == record::State::kHeld
                      : found.not_after >= now_ || IsCompromise(options_.reason))
            ids_.push_back(found.id);
          return absl::OkStatus();
        }));
    if (ids_.size() > before) return absl::OkStatus();
    faults_.Add(absl::StrCat("no certificate ",
                             matches == 0 ? ""
                             : lifts()    ? "on hold "
                                          : "that has not expired ",
                             "has the name ", Quote(name)));
    return absl::OkStatus();
  }

  absl::Status Change(Id id) {
    std::optional<x509::Revocation> before, after;
    RNSIGN_TRY(ForEachCertificate(database_, {.id = id}, [&](const Found& found) {
      before = found.revocation;
      if (lifts()) return absl::OkStatus();
      after = record::Combine(before, {now_, options_.reason, options_.invalid_since});
      if (after->reason != options_.reason && options_.reason != x509::Reason::kUnspecified)
        kept_.Add(absl::StrCat(x509::SerialText(found.serial), " (", NameOf(after->reason), ")"));
      if (!found.key_sha256.empty() && (found.renewed_by != 0 || IsCompromise(options_.reason)))
        keys_.insert(absl::HashOf(found.key_sha256));
      return absl::OkStatus();
    }));
    result_.certificates.push_back({id, after != before});
    return after == before || options_.dry_run ? absl::OkStatus()
                                               : SetRevocation(database_, id, after);
  }

  // A renewal has the same key under another serial, and so is easily missed.
  absl::Status WarnOfSameKeys() {
    if (keys_.empty()) return absl::OkStatus();
    Listing others;
    RNSIGN_TRY(ForEachCertificate(database_, {.ends_from = now_}, [&](const Found& found) {
      if (!found.revocation && keys_.contains(absl::HashOf(found.key_sha256)) &&
          !std::ranges::binary_search(ids_, found.id))
        others.Add(absl::StrCat(x509::SerialText(found.serial), " for ", Quote(found.subject)));
      return absl::OkStatus();
    }));
    if (!others.empty())
      result_.warnings.push_back("other certificates for the same key stay valid: " +
                                 others.Text());
    return absl::OkStatus();
  }

  record::Database& database_;
  const RevokeOptions& options_;
  const absl::Time now_ = x509::ToSecond(absl::Now());
  std::vector<Id> ids_;
  absl::flat_hash_set<size_t> keys_;
  Listing faults_, kept_;
  Revoked result_;
};

}  // namespace

absl::StatusOr<Revoked> Revoke(record::Database& database, const RevokeOptions& options) {
  Revoked revoked;
  Targets targets;
  const auto run = [&]() -> absl::Status {
    RNSIGN_ASSIGN(revoked, Revoker(database, options).Run(targets));
    return absl::OkStatus();
  };
  absl::Status status = targets.Read(options.targets, record::Database::FilesOf(database.path()));
  if (status.ok())
    status = options.dry_run ? database.sql().Reading(run) : database.sql().Writing(run);
  if (status.ok()) return revoked;
  return absl::Status(status.code(), absl::StrCat(status.message(), ". Nothing was changed"));
}

}  // namespace rnsign::revocation
