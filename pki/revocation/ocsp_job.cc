#include "pki/revocation/ocsp_job.h"

#include <absl/time/clock.h>

#include "client/pipeline.h"
#include "core/replacement.h"
#include "pki/issue/screening.h"
#include "pki/record/search.h"
#include "pki/revocation/old_responses.h"
#include "pki/revocation/responder.h"
#include "pki/x509/ocsp.h"

namespace rnsign::revocation {
namespace {

// A response names its issuer's key too, and the record has all of a name's keys under one issuer.
class KeyFilter {
 public:
  KeyFilter(record::Database& database, const x509::CaCertificates::value_type& ca)
      : database_(database), ca_({ca}), verdicts_({{issue::KeyIdOf(ca->fields), true}}) {}

  absl::StatusOr<bool> Admits(const record::Found& found) {
    const std::string_view key_id = found.authority_key_id;
    if (const auto known = verdicts_.find(key_id); known != verdicts_.end() && !key_id.empty())
      return known->second;
    // One key can have several identifiers, and a certificate need not state any.
    RNSIGN_ASSIGN(const std::string der, DerOf(database_, found.id));
    if (der.empty()) return key_id.empty();
    RNSIGN_ASSIGN(const auto certificate, x509::Certificate::Read(der));
    return verdicts_[key_id] = FindIssuer(ca_, certificate) != nullptr;
  }

 private:
  record::Database& database_;
  x509::CaCertificates ca_;
  absl::flat_hash_map<std::string, bool> verdicts_;
};

// Has bodies signed in batches, and writes their responses in the same order.
class ResponseWriter {
 public:
  ResponseWriter(const issue::CaSigner& signer, const OcspOptions& options,
                 const x509::ResponseForm& form, size_t total, Replacement& output)
      : options_(options),
        form_(form),
        total_(total),
        output_(output),
        pipeline_(signer.client, signer.options, std::bind_front(&ResponseWriter::OnSigned, this)) {
    if (options.spot_check) pipeline_.SpotCheckWith(signer.key);
    signer.client.ExpectSignatures(total);
  }

  absl::Status Add(std::string body) {
    return pipeline_.AddMessage(AsBytes(bodies_.emplace_back(std::move(body))));
  }

  absl::Status Finish() {
    RNSIGN_TRY(pipeline_.Finish());
    return output_.Write(lines_);
  }

 private:
  absl::Status OnSigned(const absl::StatusOr<ByteView>& signature) {
    constexpr size_t kWriteBytes = size_t{256} << 10;
    RNSIGN_TRY(signature.status());
    AppendBase64(AsBytes(form_.Response(bodies_.front(), AsText(*signature))), lines_);
    lines_.push_back('\n');
    bodies_.pop_front();
    options_.on_response(static_cast<double>(++done_) / static_cast<double>(total_));
    if (lines_.size() < kWriteBytes) return absl::OkStatus();
    RNSIGN_TRY(output_.Write(lines_));
    lines_.clear();
    return absl::OkStatus();
  }

  const OcspOptions& options_;
  const x509::ResponseForm& form_;
  size_t total_, done_ = 0;
  Replacement& output_;
  std::deque<std::string> bodies_;
  std::string lines_;
  Pipeline pipeline_;
};

absl::Status Respond(const issue::CaSigner& signer, const OcspOptions& options,
                     const Responder& responder, const x509::ResponseForm& form, absl::Time now,
                     record::Database& database, Replacement& output, OcspSummary& summary) {
  if (responder.delegate) RNSIGN_TRY(issue::CheckNotRevoked(database, {responder.delegate}));
  record::Query query{.ends_from = now};
  RNSIGN_ASSIGN(query.issuer, database.KnownIssuer(responder.ca->fields.claims.subject));
  RNSIGN_TRY(CheckMayReplace(options.output, form, database, responder.ca->fields.claims.subject));
  RNSIGN_ASSIGN(const size_t total, Count(database, query));
  ResponseWriter writer(signer, options, form, total, output);
  KeyFilter filter(database, responder.ca);
  RNSIGN_TRY(ForEachCertificate(database, query, [&](const record::Found& found) -> absl::Status {
    RNSIGN_ASSIGN(const bool is_ours, filter.Admits(found));
    if (!is_ours) return absl::OkStatus();
    ++(found.revocation ? summary.revoked : summary.good);
    std::optional<x509::Revocation> revocation = found.revocation;
    if (revocation) revocation->time = std::min(revocation->time, now);
    return writer.Add(form.Body(found.serial, revocation));
  }));
  if (const size_t others = total - summary.good - summary.revoked; others > 0) {
    summary.warnings.push_back(absl::StrCat(
        others,
        " certificates are from another key of a CA with this name, and get no response here"));
  }
  return writer.Finish();
}

}  // namespace

absl::StatusOr<OcspSummary> WriteResponses(const issue::CaSigner& signer,
                                           const OcspOptions& options) {
  const Algorithm algorithm = signer.options.algorithm;
  RNSIGN_TRY(record::Database::CheckIsApart(options.database, options.output));
  // Runs for one file take turns from here on, so that none puts older answers over newer.
  RNSIGN_ASSIGN(Replacement output, Replacement::Begin(options.output));
  const absl::Time now = x509::ToSecond(absl::Now());
  RNSIGN_ASSIGN(const Responder responder,
                Responder::Load(options.ca_certificate, options.responder_certificate, signer.key,
                                algorithm, now));
  OcspSummary summary{.next_update = std::min(now + options.valid_for, responder.not_after),
                      .warnings = responder.warnings};
  if (summary.next_update < now + options.valid_for) {
    summary.warnings.push_back(absl::StrCat("the signer's certificate expires at ",
                                            TimeText(responder.not_after),
                                            ", so the responses do too"));
  }
  if (Describe(algorithm).padding != Padding::kPkcs1)
    summary.warnings.emplace_back(
        "Go's OCSP package, which cfssl uses, cannot verify PSS; cfssl will not even load such "
        "responses of a delegated responder");
  const x509::ResponseForm form(responder.ca->fields,
                                responder.delegate ? responder.delegate->der : "", algorithm, now,
                                summary.next_update);

  RNSIGN_ASSIGN(auto database, record::Database::Open(options.database, record::IfMissing::kFail));
  RNSIGN_TRY(database.sql().Reading(
      [&] { return Respond(signer, options, responder, form, now, database, output, summary); }));
  RNSIGN_TRY(output.Commit());
  return summary;
}

}  // namespace rnsign::revocation
