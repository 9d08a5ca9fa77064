#include "cli/claims.h"

#include <absl/strings/match.h>

#include <map>

#include "core/json.h"
#include "core/text.h"

namespace rnsign::cli {
namespace {

// Whether each claim is a number, by its name.
using ClaimKinds = std::map<std::string, bool, std::less<>>;

// Verifiers disagree on which of two claims with one name counts, so there may not be two.
absl::StatusOr<ClaimKinds> ReadClaimKinds(std::string_view text) {
  using Json = nlohmann::json;
  ClaimKinds claims;
  bool* is_number = nullptr;  // Of the claim that is being read.
  absl::Status repeated;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth == 1 && event == Json::parse_event_t::key) {
      const auto [claim, is_new] = claims.try_emplace(parsed.get<std::string>());
      if (!is_new) repeated.Update(Invalid("the claim ", Quote(claim->first), " comes twice"));
      is_number = &claim->second;
    } else if (depth == 1 && is_number != nullptr && parsed.is_number()) {
      *is_number = true;
    }
    return depth == 0;  // Nothing within is kept.
  };
  RNSIGN_TRY(ParseJson<Json>(text, watch).status());
  if (!text.starts_with('{')) return Invalid("the claims must be a JSON object");
  RNSIGN_TRY(repeated);
  return claims;
}

bool IsAccessToken(std::string_view type) {
  return absl::EqualsIgnoreCase(type, "at+jwt") ||
         absl::EqualsIgnoreCase(type, "application/at+jwt");
}

}  // namespace

absl::StatusOr<std::vector<std::string>> CheckClaims(std::string_view text, std::string_view type) {
  RNSIGN_ASSIGN(const ClaimKinds claims, ReadClaimKinds(text));
  std::vector<std::string> warnings;
  for (const char* name : {"exp", "nbf", "iat"}) {
    if (const auto claim = claims.find(name); claim != claims.end() && !claim->second) {
      warnings.push_back(absl::StrCat("the claim '", name,
                                      "' is not a number, so verifiers may reject or ignore it; "
                                      "write the seconds since 1970, with no quotes"));
    }
  }
  if (!IsAccessToken(type)) return warnings;
  std::string missing;
  for (const char* name : {"iss", "exp", "aud", "sub", "client_id", "iat", "jti"}) {
    if (!claims.contains(name)) absl::StrAppend(&missing, missing.empty() ? "'" : ", '", name, "'");
  }
  if (!missing.empty())
    warnings.push_back("the claims lack " + missing + ", which RFC 9068 requires of access tokens");
  return warnings;
}

}  // namespace rnsign::cli
