#include "pki/issue/manifest.h"

#include <absl/strings/ascii.h>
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
  for (const x509::Subtree& subtree : profile.allowed_names.value_or(std::vector<x509::Subtree>()))
    allowed.push_back(subtree.Text());
  return {{"days", profile.days},
          {"key_usage", profile.key_usage},
          {"extended_key_usage", dotted(profile.extended_key_usage)},
          {"policies", dotted(profile.policies)},
          {"crl_urls", profile.crl_urls},
          {"ocsp_urls", profile.ocsp_urls},
          {"issuer_urls", profile.issuer_urls},
          {"allowed_names", allowed},
          {"min_rsa_bits", profile.min_rsa_bits},
          {"min_ec_bits", profile.min_ec_bits}};
}

// Null for a member that is missing, whatever `object` is.
Json Member(const Json& object, const char* name) {
  return object.contains(name) ? object[name] : Json();
}

}  // namespace

std::string HeaderLine(const JobIdentity& job) {
  Json old_cas;
  for (size_t i = 0; job.old_ca != nullptr && i < job.old_ca->certificates().size(); ++i)
    old_cas.push_back(Sha256Hex(job.old_ca->der(i)));
  return ToLine({{"format", "rnsign-manifest"},
                 {"version", kManifestVersion},
                 {"inputs_sha256", job.inputs_sha256},
                 {"ca_sha256", job.authority.sha256},
                 {"chain_sha256", Sha256Hex(job.authority.chain_pem)},
                 {"old_ca_sha256", old_cas},
                 {"algorithm", Describe(job.algorithm).name},
                 {"profile", DescribeProfile(job.profile)},
                 {"with_chain", job.chain},
                 {"output", job.folder ? "folder" : "file"}});
}

absl::StatusOr<std::string> CompareHeaders(std::string_view stored, std::string_view ours) {
  RNSIGN_ASSIGN(const Json theirs, ParseJson<Json>(stored));
  if (Member(theirs, "version") != kManifestVersion)
    return Invalid("its format version is not ", kManifestVersion,
                   "; use the release that wrote it");
  const Json own = Json::parse(ours);
  for (const auto& [name, difference] : {std::pair("ca_sha256", "another CA"),
                                         {"chain_sha256", "another CA chain"},
                                         {"old_ca_sha256", "another old CA"},
                                         {"inputs_sha256", "other inputs, or they have changed"},
                                         {"algorithm", "another algorithm"},
                                         {"profile", "another profile or validity"},
                                         {"with_chain", "another choice of --chain"},
                                         {"output", "another kind of output"}}) {
    if (Member(theirs, name) != own[name]) return difference;
  }
  return "";
}

std::string EntryLine(const Entry& entry) {
  Json line = Json::object();
  line.get_ref<Json::object_t&>().reserve(16);
  line["index"] = entry.index;
  line["source"] = entry.source;
  line["position"] = entry.position;
  line["line"] = entry.line;
  line["sha256"] = entry.sha256.empty() ? Json() : Json(entry.sha256);
  line["status"] = kOutcomes.at(static_cast<size_t>(entry.outcome));
  if (entry.outcome != Outcome::kIssued) {
    line["reason"] = entry.reason;
    return ToLine(line);
  }
  line["subject"] = entry.subject;
  line["names"] = entry.names;
  line["not_before"] = entry.validity->not_before;
  line["not_after"] = entry.validity->not_after;
  if (!entry.warnings.empty()) line["warnings"] = entry.warnings;
  if (entry.record.empty()) {
    line["status"] = "would_issue";
    return ToLine(line);
  }
  line["serial"] = absl::AsciiStrToUpper(absl::BytesToHexString(entry.serial));
  if (!entry.file.empty()) line["file"] = entry.file;
  line["output_bytes"] = entry.record.size();
  line["output_sha256"] = Sha256Hex(entry.record);
  return ToLine(line);
}

absl::StatusOr<PastEntry> PastEntry::Read(std::string_view line) {
  RNSIGN_ASSIGN(const Json fields, ParseJson<Json>(line));
  const auto text = [&](const char* name) {
    const Json value = Member(fields, name);
    return value.is_string() ? value.get<std::string>() : "";
  };
  const auto number = [&](const char* name) {
    const Json value = Member(fields, name);
    return value.is_number_unsigned() ? value.get<size_t>() : 0;
  };
  const size_t outcome = std::ranges::find(kOutcomes, text("status")) - kOutcomes.begin();
  PastEntry entry{number("index"), Outcome::kRefused,      text("sha256"),
                  text("file"),    number("output_bytes"), text("output_sha256")};
  if (outcome == kOutcomes.size() || entry.output_bytes > kMaxRecordBytes ||
      absl::StrContains(entry.file, '/'))
    return Invalid("it is not an entry");
  entry.outcome = static_cast<Outcome>(outcome);
  return entry;
}

}  // namespace rnsign::issue
