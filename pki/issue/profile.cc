#include "pki/issue/profile.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "core/text.h"
#include "pki/x509/oids.h"
#include "program/settings.h"

namespace rnsign::issue {
namespace {

using Profiles = std::map<std::string, Profile, std::less<>>;

Profiles BuiltInProfiles() {
  const std::string server(oid::kServerAuth), client(oid::kClientAuth);
  return {{"server", {.extended_key_usage = {server}}},
          {"client", {.key_usage = Profile::kDigitalSignature, .extended_key_usage = {client}}},
          {"server-client", {.extended_key_usage = {server, client}}}};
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

absl::StatusOr<std::string> ParsePurpose(std::string_view text) {
  if (const auto id = der::ParseOid(text)) return *id;
  RNSIGN_ASSIGN(
      const std::string_view id,
      Choose<std::string_view>({{"server_auth", oid::kServerAuth},
                                {"client_auth", oid::kClientAuth},
                                {"code_signing", oid::kOf<1, 3, 6, 1, 5, 5, 7, 3, 3>},
                                {"email_protection", oid::kOf<1, 3, 6, 1, 5, 5, 7, 3, 4>}},
                               text));
  return std::string(id);
}

absl::StatusOr<std::string> ParseUrl(std::string_view text) {
  const x509::AltName url{x509::AltName::kUri, std::string(text)};
  if (url.Check().ok()) return url.value;
  return Invalid(Quote(text), " is not a URL such as http://pki.example.com/ca.crl");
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
  settings.Read("days", profile.days, 1, kMaxDays);
  settings.Read("min_rsa_bits", profile.min_rsa_bits, 1024, 16384);
  settings.Read("min_ec_bits", profile.min_ec_bits, 256, 521);
  read_list("extended_key_usage", profile.extended_key_usage, ParsePurpose);
  read_list("policies", profile.policies, ParseDotted);
  read_list("crl_urls", profile.crl_urls, ParseUrl);
  read_list("ocsp_urls", profile.ocsp_urls, ParseUrl);
  read_list("issuer_urls", profile.issuer_urls, ParseUrl);

  if (settings.Has("key_usage")) profile.key_usage = 0;
  settings.ReadEach("key_usage", [&](std::string_view name) -> absl::Status {
    RNSIGN_ASSIGN(const uint8_t bit,
                  Choose<uint8_t>({{"digital_signature", Profile::kDigitalSignature},
                                   {"content_commitment", Profile::kContentCommitment},
                                   {"key_encipherment", Profile::kKeyEncipherment},
                                   {"data_encipherment", Profile::kDataEncipherment},
                                   {"key_agreement", Profile::kKeyAgreement}},
                                  name));
    profile.key_usage |= bit;
    return absl::OkStatus();
  });
  if (profile.key_usage == 0) settings.Refuse("key_usage", "name at least one");

  if (settings.Has("allowed_names")) profile.allowed_names.emplace();
  settings.ReadEach("allowed_names", [&](std::string_view text) -> absl::Status {
    RNSIGN_ASSIGN(x509::Subtree subtree, x509::ParseSubtree(text));
    profile.allowed_names->push_back(std::move(subtree));
    return absl::OkStatus();
  });
}

}  // namespace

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
