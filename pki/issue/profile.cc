#include "pki/issue/profile.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/text.h"
#include "pki/issue/extensions.h"
#include "pki/issue/table/row_templates.h"
#include "program/settings.h"

namespace rnsign::issue {
namespace {

using Profiles = std::map<std::string, Profile, std::less<>>;

Profiles BuiltInProfiles() {
  const std::string server(oid::kServerAuth), client(oid::kClientAuth);
  constexpr uint8_t kOfServers = x509::kDigitalSignature | x509::kKeyEncipherment;
  // A CA signs OCSP responses too.
  constexpr uint8_t kOfCas = x509::kDigitalSignature | x509::kKeyCertSign | x509::kCrlSign;
  return {{"server", {.usage = {kOfServers, {server}}}},
          {"client", {.usage = {x509::kDigitalSignature, {client}}}},
          {"server-client", {.usage = {kOfServers, {server, client}}}},
          {"ocsp-responder",
           {.lifetime = {.days = 90},
            .usage = {x509::kDigitalSignature, {std::string(oid::kOcspSigning)}},
            .ocsp_no_check = true}},
          {"ca", {.lifetime = {.days = 1825}, .usage = {kOfCas}, .is_ca = true, .path_length = 0}}};
}

template <class Value>
absl::StatusOr<Value> Choose(const std::map<std::string, Value, std::less<>>& choices,
                             std::string_view name) {
  if (const auto found = choices.find(name); found != choices.end()) return found->second;
  return Invalid(Quote(name), " is not one of ", absl::StrJoin(std::views::keys(choices), ", "));
}

absl::StatusOr<std::string> ParseDotted(std::string_view text) {
  if (auto id = der::ParseOid(text)) return *id;
  return Invalid(Quote(text), " is not an object identifier such as 1.3.6.1.4.1.32473.1");
}

template <class Table>
auto ChooseRow(const Table& table, std::string_view name) {
  std::map<std::string, typename Table::value_type, std::less<>> rows;
  for (const auto& row : table) rows.emplace(row.name, row);
  return Choose(rows, name);
}

absl::StatusOr<std::string> ParsePurpose(std::string_view text) {
  if (const auto id = der::ParseOid(text)) return *id;
  RNSIGN_ASSIGN(const x509::PurposeInfo purpose, ChooseRow(x509::kPurposes, text));
  return std::string(purpose.oid);
}

absl::StatusOr<std::string> ParseCopiedExtension(std::string_view text) {
  RNSIGN_ASSIGN(std::string id, ParseDotted(text));
  RNSIGN_TRY(CheckCanBeCopied(id));
  return id;
}

absl::StatusOr<std::string> ParseUrl(std::string_view text) {
  const x509::AltName url{x509::AltName::kUri, std::string(text)};
  if (url.Check().ok()) return url.value;
  return Invalid(Quote(text), " is not a URL such as http://pki.example.com/ca.crl");
}

Lifetime ReadLifetime(Settings& settings) {
  Lifetime lifetime;
  const auto read_time = [&](const char* key, x509::DateMeans means,
                             std::optional<absl::Time>& time) {
    settings.ReadDate(key, [&](std::string_view text) -> absl::Status {
      RNSIGN_ASSIGN(time, x509::ParseTime(text, means));
      return absl::OkStatus();
    });
  };
  settings.Read("days", lifetime.days, 1, kMaxDays);
  settings.Read("hours", lifetime.hours, 1, kMaxHours);
  read_time("not_before", x509::DateMeans::kStartOfDay, lifetime.not_before);
  read_time("not_after", x509::DateMeans::kEndOfDay, lifetime.not_after);
  if (int{settings.Has("days")} + int{settings.Has("hours")} + int{settings.Has("not_after")} > 1)
    settings.Refuse(settings.Has("days") ? "days" : "hours",
                    "set only one of days, hours and not_after");
  return lifetime;
}

void ReadCaSettings(Settings& settings, Profile& profile) {
  for (const char* key : {"path_length", "permitted_names", "excluded_names"}) {
    if (!profile.is_ca && settings.Has(key)) settings.Refuse(key, R"(it needs base = "ca")");
  }
  if (!profile.is_ca) return;
  for (const char* key : {"key_usage", "ocsp_no_check"}) {
    if (settings.Has(key)) settings.Refuse(key, R"(it cannot go with base = "ca")");
  }
  settings.Read("path_length", profile.path_length.emplace(0), 0, kMaxPathLength);
  settings.ReadEach("permitted_names", [&](std::string_view text) {
    return AddSubtree(text, profile.constraints.permitted);
  });
  settings.ReadEach("excluded_names", [&](std::string_view text) {
    return AddSubtree(text, profile.constraints.excluded);
  });
  if (settings.Has("permitted_names") && profile.constraints.permitted.empty())
    settings.Refuse("permitted_names", "name at least one: an empty list would permit every name");
}

void ReadProfile(Settings& settings, Profile& profile) {
  const auto read_list = [&](std::string_view key, std::vector<std::string>& list, auto parse) {
    if (settings.Has(key)) list.clear();
    settings.ReadEach(key, [&](std::string_view text) -> absl::Status {
      RNSIGN_ASSIGN(const std::string item, parse(text));
      if (std::ranges::count(list, item) == 0) list.push_back(item);
      return absl::OkStatus();
    });
  };
  profile = BuiltInProfiles().at("server-client");
  settings.ReadWith("base", [&](std::string_view name) -> absl::Status {
    RNSIGN_ASSIGN(profile, Choose(BuiltInProfiles(), name));
    return absl::OkStatus();
  });
  const Lifetime lifetime = ReadLifetime(settings);
  profile.lifetime = lifetime.Over(profile.lifetime);
  profile.states_end = lifetime.has_end();
  ReadCaSettings(settings, profile);
  settings.Read("ocsp_no_check", profile.ocsp_no_check);
  settings.Read("min_rsa_bits", profile.min_rsa_bits, 1024, 16384);
  settings.Read("min_ec_bits", profile.min_ec_bits, 256, 521);
  read_list("extended_key_usage", profile.usage.purposes, ParsePurpose);
  read_list("policies", profile.policies, ParseDotted);
  read_list("copy_extensions", profile.copy_extensions, ParseCopiedExtension);
  if (profile.ocsp_no_check) std::erase(profile.copy_extensions, oid::kOcspNoCheck);
  read_list("crl_urls", profile.crl_urls, ParseUrl);
  read_list("ocsp_urls", profile.ocsp_urls, ParseUrl);
  read_list("issuer_urls", profile.issuer_urls, ParseUrl);

  if (settings.Has("key_usage")) profile.usage.key_usage = 0;
  settings.ReadEach("key_usage", [&](std::string_view name) -> absl::Status {
    RNSIGN_ASSIGN(const x509::KeyUsageInfo usage, ChooseRow(x509::kKeyUsages, name));
    profile.usage.key_usage |= usage.bit;
    return absl::OkStatus();
  });
  if (profile.usage.key_usage == 0) settings.Refuse("key_usage", "name at least one");
  settings.Read("extended_key_usage_critical", profile.usage.purposes_are_critical);
  if (profile.usage.purposes_are_critical && profile.usage.purposes.empty())
    settings.Refuse("extended_key_usage_critical", "extended_key_usage is empty");

  settings.Read("keep_usage", profile.keep_usage);
  for (const char* key :
       {"base", "key_usage", "extended_key_usage", "extended_key_usage_critical"}) {
    if (profile.keep_usage && settings.Has(key))
      settings.Refuse(key, "it cannot go with keep_usage");
  }

  if (settings.Has("allowed_names")) profile.allowed_names.emplace();
  settings.ReadEach("allowed_names", [&](std::string_view text) -> absl::Status {
    RNSIGN_ASSIGN(AllowedName name, AllowedName::Parse(text));
    profile.allowed_names->push_back(std::move(name));
    return absl::OkStatus();
  });
  settings.ReadEach("fixed_subject", [&](std::string_view text) -> absl::Status {
    RNSIGN_ASSIGN(profile.fixed_subject.emplace_back(), FixedAttribute::Parse(text));
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status AddSubtree(std::string_view text, std::vector<x509::Subtree>& subtrees) {
  if (constexpr std::string_view kLabel = "dirName:"; absl::StartsWithIgnoreCase(text, kLabel)) {
    RNSIGN_ASSIGN(const std::string name, ParseName(text.substr(kLabel.size())));
    subtrees.push_back({x509::AltName::kDirectory, name});
    return absl::OkStatus();
  }
  const absl::StatusOr<AllowedName> name = AllowedName::Parse(text);
  if (const auto subtree = name.ok() ? name->AsSubtree() : std::nullopt) {
    subtrees.push_back(*subtree);
    return absl::OkStatus();
  }
  return Invalid(Quote(text), " is not like DNS:example.com, DNS:.example.com, IP:10.0.0.0/8, ",
                 "email:example.com, URI:example.com or dirName:O=Example");
}

absl::StatusOr<Profile> FindProfile(const std::string& name, const std::filesystem::path& file) {
  Profiles profiles = BuiltInProfiles();
  if (!file.empty()) {
    RNSIGN_ASSIGN(Settings settings, Settings::Load(file));
    for (auto& [own_name, table] : settings.Named("profiles"))
      ReadProfile(table, profiles[own_name]);
    RNSIGN_TRY(settings.Finish());
  }
  absl::StatusOr<Profile> profile = Choose(profiles, name);
  if (!profile.ok()) return Invalid("the profile ", profile.status().message());
  return profile;
}

}  // namespace rnsign::issue
