#include "pki/issue/manifest.h"

#include <absl/strings/match.h>
#include <nlohmann/json.hpp>

#include "core/hash.h"
#include "core/json.h"

namespace rnsign::issue {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kManifestVersion = 1;
constexpr size_t kMaxRecordBytes = size_t{2} << 20;
constexpr std::array<std::string_view, 3> kOutcomes = {"issued", "refused", "skipped"};

std::string ToLine(const Json& value) { return ToJsonText(value) + "\n"; }

Json DescribeProfile(const Profile& profile) {
  const auto dotted = [](std::vector<std::string> ids) {
    for (std::string& id : ids) id = der::OidText(id);
    return ids;
  };
  Json allowed = profile.allowed_names ? Json::array() : Json();
  for (const AllowedName& name : profile.allowed_names.value_or(std::vector<AllowedName>()))
    allowed.push_back(name.Text());
  Json description = {{"days", profile.lifetime.days},
                      {"key_usage", profile.usage.key_usage},
                      {"extended_key_usage", dotted(profile.usage.purposes)},
                      {"policies", dotted(profile.policies)},
                      {"crl_urls", profile.crl_urls},
                      {"ocsp_urls", profile.ocsp_urls},
                      {"issuer_urls", profile.issuer_urls},
                      {"allowed_names", allowed},
                      {"min_rsa_bits", profile.min_rsa_bits},
                      {"min_ec_bits", profile.min_ec_bits}};
  // A job with the first rules has none of these.
  if (profile.usage.purposes_are_critical) description["extended_key_usage_critical"] = true;
  if (!profile.copy_extensions.empty())
    description["copy_extensions"] = dotted(profile.copy_extensions);
  for (const FixedAttribute& attribute : profile.fixed_subject)
    description["fixed_subject"].push_back(der::OidText(attribute.oid) + "=" + attribute.value);
  const Lifetime& lifetime = profile.lifetime;
  if (lifetime.hours != 0) description["hours"] = lifetime.hours;
  if (lifetime.not_before) description["not_before"] = TimeText(*lifetime.not_before);
  if (lifetime.not_after) description["not_after"] = TimeText(*lifetime.not_after);
  if (profile.ocsp_no_check) description["ocsp_no_check"] = true;
  if (profile.is_ca) {
    description["ca"] = {{"path_length", profile.path_length ? Json(*profile.path_length) : Json()},
                         {"name_constraints", absl::BytesToHexString(profile.constraints.Der())}};
  }
  return description;
}

// Null for a member that is missing, whatever `object` is.
Json Member(const Json& object, const char* name) {
  return object.contains(name) ? object[name] : Json();
}

// Empty or 0 for a member of another type.
std::string TextOf(const Json& object, const char* name) {
  const Json value = Member(object, name);
  return value.is_string() ? value.get<std::string>() : "";
}

size_t NumberOf(const Json& object, const char* name) {
  const Json value = Member(object, name);
  return value.is_number_unsigned() ? value.get<size_t>() : 0;
}

}  // namespace

std::string HeaderLine(const JobIdentity& job) {
  const Terms& terms = job.terms;
  Json old_cas;
  for (const auto& certificate : terms.old_ca.certificates)
    old_cas.push_back(Sha256Hex(certificate->der));
  Json header = {{"format", "rnsign-manifest"},
                 {"version", kManifestVersion},
                 {"inputs_sha256", job.inputs_sha256},
                 {"ca_sha256", Sha256Hex(terms.authority.chain.front()->der)},
                 {"chain_sha256", Sha256Hex(terms.authority.chain_pem)},
                 {"old_ca_sha256", old_cas},
                 {"algorithm", Describe(terms.algorithm).name},
                 {"profile", DescribeProfile(terms.profile)},
                 {"with_chain", job.chain},
                 {"output", job.folder ? "folder" : "file"}};
  if (terms.rules != Rules::kFirst) header["rules"] = static_cast<int>(terms.rules);
  if (terms.keeps_usage) header["keeps_usage"] = true;
  if (terms.keeps_lifetime) header["keeps_lifetime"] = true;
  if (terms.is_recorded) header["recorded_as"] = job.id;
  if (job.templates != nullptr) {
    header["templates"] = {{"subject", job.templates->subject},
                           {"san", job.templates->names},
                           {"file_name", job.templates->file_name}};
  }
  if (job.due != nullptr) {
    header["due"] = {{"at", absl::ToUnixSeconds(job.due->at)},
                     {"ending_within", absl::ToInt64Seconds(job.due->rule.ending_within)},
                     {"ended_within", absl::ToInt64Seconds(job.due->rule.ended_within)},
                     {"match", job.due->rule.pattern},
                     {"last_certificate", job.due->last_certificate}};
  }
  return ToLine(header);
}

absl::StatusOr<PastJob> PastJob::Read(std::string_view header) {
  RNSIGN_ASSIGN(const Json fields, ParseJson<Json>(header));
  if (Member(fields, "version") != kManifestVersion)
    return Invalid("its format version is not ", kManifestVersion,
                   "; use the release that wrote it");
  if (fields.contains("rules") && fields["rules"] != static_cast<int>(Rules::kCurrent))
    return Invalid("its rules are unknown; use the release that wrote it");
  PastJob job{.header = std::string(header),
              .rules = fields.contains("rules") ? Rules::kCurrent : Rules::kFirst,
              .id = TextOf(fields, "recorded_as"),
              .has_folder = Member(fields, "output") == "folder"};
  if (const Json due = Member(fields, "due"); !due.is_null()) {
    const auto number = [&](const char* name) { return static_cast<int64_t>(NumberOf(due, name)); };
    job.due = {{absl::Seconds(number("ending_within")), absl::Seconds(number("ended_within")),
                TextOf(due, "match")},
               absl::FromUnixSeconds(number("at")),
               number("last_certificate")};
  }
  return job;
}

absl::StatusOr<std::string> CompareHeaders(std::string_view stored, std::string_view ours) {
  RNSIGN_TRY(PastJob::Read(stored).status());
  const Json theirs = Json::parse(stored), own = Json::parse(ours);
  for (const auto& [name, difference] :
       {std::pair<const char*, std::string_view>("ca_sha256", "another CA"),
        {"chain_sha256", "another CA chain"},
        {"old_ca_sha256", "another old CA"},
        {"algorithm", "another algorithm"},
        {"profile", "another profile or validity"},
        {"keeps_usage", "another choice of --profile"},
        {"keeps_lifetime", "another validity"},
        {"recorded_as", "another choice of --db"},
        {"templates", "other templates, or another choice of --table"},
        {"due", "another choice of what is due"},
        {"with_chain", "another choice of --chain"},
        {"output", "another kind of output"},
        {"rules", "the rules of an earlier release"},
        {"inputs_sha256", kOtherInputs}}) {
    if (Member(theirs, name) != Member(own, name)) return std::string(difference);
  }
  return "";
}

std::string EntryLine(const Entry& entry) {
  Json line = Json::object();
  line.get_ref<Json::object_t&>().reserve(16);
  line["index"] = entry.index;
  line["source"] = entry.source;
  line["position"] = entry.position;
  if (entry.line != 0) line["line"] = entry.line;
  if (entry.row != 0) line["row"] = entry.row;
  if (!entry.old_serial.empty()) line["renews"] = x509::SerialText(entry.old_serial);
  line["sha256"] = entry.sha256.empty() ? Json() : Json(entry.sha256);
  line["status"] = kOutcomes.at(static_cast<size_t>(entry.outcome));
  if (entry.is_retry) line["retry"] = true;
  if (entry.is_last && !entry.is_retry) line["last"] = true;
  if (!entry.warnings.empty()) line["warnings"] = entry.warnings;
  if (entry.outcome != Outcome::kIssued) {
    line["reason"] = entry.reason;
    return ToLine(line);
  }
  line["subject"] = entry.subject;
  line["names"] = entry.names;
  line["not_before"] = entry.validity->not_before;
  line["not_after"] = entry.validity->not_after;
  if (entry.record.empty()) {
    if (!entry.file.empty()) line["file"] = entry.file;
    line["status"] = "would_issue";
    return ToLine(line);
  }
  line["serial"] = x509::SerialText(entry.serial);
  if (!entry.file.empty()) line["file"] = entry.file;
  line["output_bytes"] = entry.record.size();
  line["output_sha256"] = Sha256Hex(entry.record);
  return ToLine(line);
}

absl::StatusOr<PastEntry> PastEntry::Read(std::string_view line) {
  RNSIGN_ASSIGN(const Json fields, ParseJson<Json>(line));
  const auto text = std::bind_front(TextOf, std::cref(fields));
  const auto number = std::bind_front(NumberOf, std::cref(fields));
  const size_t outcome = std::ranges::find(kOutcomes, text("status")) - kOutcomes.begin();
  PastEntry entry{number("index"),
                  Outcome::kRefused,
                  text("sha256"),
                  text("file"),
                  number("output_bytes"),
                  text("output_sha256"),
                  text("source"),
                  number("position"),
                  Member(fields, "retry") == true,
                  Member(fields, "last") == true,
                  text("serial"),
                  text("renews")};
  if (outcome == kOutcomes.size() || entry.output_bytes > kMaxRecordBytes ||
      absl::StrContains(entry.file, '/'))
    return Invalid("it is not an entry");
  entry.outcome = static_cast<Outcome>(outcome);
  return entry;
}

}  // namespace rnsign::issue
