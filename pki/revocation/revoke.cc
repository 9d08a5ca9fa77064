#include "pki/revocation/revoke.h"

#include <absl/container/flat_hash_set.h>
#include <absl/time/clock.h>

#include "core/date.h"
#include "core/listing.h"
#include "core/short_hash.h"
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

// As much of a key's hash as a string holds in place.
constexpr size_t kKeyIdBytes = 15;

absl::Status ReadNames(const std::string& path, const record::Database& database,
                       std::vector<std::string>& names) {
  RNSIGN_TRY(record::Database::CheckIsApart(database.path(), path));
  const size_t before = names.size();
  RNSIGN_TRY(ForEachItem(path, [&](std::string_view name, size_t /*line*/) {
    names.emplace_back(name);
    return absl::OkStatus();
  }));
  return names.size() > before ? absl::OkStatus() : Invalid(Quote(path), " has no names");
}

// All of it runs in one transaction.
class Revoker {
 public:
  Revoker(record::Database& database, const RevokeOptions& options)
      : database_(database), options_(options) {}

  absl::StatusOr<Revoked> Run(Targets targets, const std::vector<std::string>& names) {
    if (options_.invalid_since > now_) return Invalid("--invalid-since is in the future");
    for (const Target& target : targets.list()) RNSIGN_TRY(Find(target));
    targets = {};  // A million of them take more memory than all that follows.
    for (const std::string& name : names) RNSIGN_TRY(FindAll({.name = name}));
    for (const std::string& pattern : options_.patterns) RNSIGN_TRY(FindAll({.pattern = pattern}));
    if (!faults_.empty()) return Invalid(faults_.Text());
    if (options_.with_same_key) RNSIGN_TRY(FindSameKeys());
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
    if (ids_.size() > before) {
      RNSIGN_ASSIGN(const std::string doubt, FindDoubt(target, ids_.back()));
      return doubt.empty() ? absl::OkStatus() : refuse(doubt);
    }
    RNSIGN_ASSIGN(const size_t named,
                  target.digits.empty() ? size_t{0} : Count(database_, {.name = target.digits}));
    return refuse(
        absl::StrCat("is not in the record", options_.issuer == 0 ? "" : " for that CA",
                     named == 0 ? "" : ", though a name is so written; for that, use --name"));
  }

  // Why the certificate with the target's serial may not be the one that is meant. Empty if it is.
  absl::StatusOr<std::string> FindDoubt(const Target& target, Id id) {
    std::string doubt;
    if (!target.issuer.empty()) {
      RNSIGN_ASSIGN(const std::string der, DerOf(database_, id));
      if (!der.empty() && ShortHash(der) != target.fingerprint)
        doubt = "is another certificate's in the record";
    }
    if (target.digits.empty()) return doubt;
    bool is_own_name = false;
    RNSIGN_TRY(ForEachCertificate(database_, {.name = target.digits}, [&](const Found& found) {
      is_own_name |= found.id == id;
      doubt = absl::StrCat("was given as ", Quote(target.digits), ", which is also the name of ",
                           Quote(found.subject),
                           "; use --name or --names-from for names, or put 0x before a serial");
      return absl::OkStatus();
    }));
    return is_own_name ? "" : doubt;
  }

  // Of those that were not named one by one. An expired one could still be renewed, or mark its key
  // as compromised.
  bool IsMeant(const Found& found) const {
    if (lifts()) return found.StateAt(now_) == record::State::kHeld;
    return found.not_after >= now_ || found.renewed_by == 0 || IsCompromise(options_.reason);
  }

  absl::Status FindAll(record::Query query) {
    query.issuer = options_.issuer;
    size_t matches = 0;
    const size_t before = ids_.size();
    RNSIGN_TRY(ForEachCertificate(database_, query, [&](const Found& found) {
      ++matches;
      // A pattern for devices, such as "*O=Example*", may fit their CA too.
      if (IsMeant(found) && (query.pattern.empty() || !found.is_ca)) ids_.push_back(found.id);
      return absl::OkStatus();
    }));
    if (ids_.size() > before) return absl::OkStatus();
    const char* which = lifts() ? "on hold " : query.name.empty() ? "of a leaf in use " : "in use ";
    faults_.Add(absl::StrCat("no certificate ", matches == 0 ? "" : which,
                             query.name.empty() ? "matches " : "has the name ",
                             Quote(query.name + query.pattern)));
    return absl::OkStatus();
  }

  absl::Status FindSameKeys() {
    absl::flat_hash_set<std::string> keys;
    for (const Id id : ids_) {
      RNSIGN_TRY(ForEachCertificate(database_, {.id = id}, [&](const Found& found) {
        if (!found.key_sha256.empty()) keys.emplace(found.key_sha256.substr(0, kKeyIdBytes));
        return absl::OkStatus();
      }));
    }
    return ForEachCertificate(database_, {}, [&](const Found& found) {
      if (keys.contains(found.key_sha256.substr(0, kKeyIdBytes)) && IsMeant(found))
        ids_.push_back(found.id);
      return absl::OkStatus();
    });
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
        keys_.emplace(found.key_sha256.substr(0, kKeyIdBytes));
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
      if (!found.revocation && keys_.contains(found.key_sha256.substr(0, kKeyIdBytes)) &&
          !std::ranges::binary_search(ids_, found.id))
        others.Add(absl::StrCat(x509::SerialText(found.serial), " for ", Quote(found.subject)));
      return absl::OkStatus();
    }));
    if (!others.empty())
      result_.warnings.push_back(
          "other certificates for the same key stay valid, unless you add --same-key: " +
          others.Text());
    return absl::OkStatus();
  }

  record::Database& database_;
  const RevokeOptions& options_;
  const absl::Time now_ = x509::ToSecond(absl::Now());
  std::vector<Id> ids_;
  absl::flat_hash_set<std::string> keys_;
  Listing faults_, kept_;
  Revoked result_;
};

}  // namespace

absl::StatusOr<Revoked> Revoke(record::Database& database, const RevokeOptions& options) {
  Revoked revoked;
  Targets targets;
  std::vector<std::string> names = options.names;
  const auto run = [&]() -> absl::Status {
    RNSIGN_ASSIGN(revoked, Revoker(database, options).Run(std::move(targets), names));
    return absl::OkStatus();
  };
  absl::Status status = targets.Read(options.targets, database.path());
  for (const std::string& path : options.name_files)
    status.Update(ReadNames(path, database, names));
  if (status.ok())
    status = options.dry_run ? database.sql().Reading(run) : database.sql().Writing(run);
  if (status.ok()) return revoked;
  return absl::Status(status.code(), absl::StrCat(status.message(), ". Nothing was changed"));
}

}  // namespace rnsign::revocation
