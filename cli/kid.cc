#include "cli/kid.h"

#include "core/json.h"
#include "core/keys/public_jwk.h"
#include "core/log.h"
#include "core/text.h"

namespace rnsign::cli {

CLI::Validator HeaderText() {
  const auto fault = [](const std::string& text) {
    if (text.empty()) return "it is empty";
    return IsPrintable(text) ? "" : "it is not printable UTF-8";
  };
  return {fault, ""};
}

void KidChoice::AddFlags(CLI::App& command) {
  auto* given = AddOption(command, "--kid", "ID", given_, "The key's ID (default: its thumbprint)")
                    ->check(HeaderText());
  command
      .add_flag_function(
          "--keep-kid,!--no-keep-kid", [this](int64_t count) { keep_ = count > 0; },
          "Use the ID in the key file, which is a JWK")
      ->excludes(given, "--server");
}

absl::StatusOr<std::string> KidChoice::OfKeyFile(const PublicKey& key) const {
  if (!given_.empty()) return given_;
  const std::string& own = key.labels().kid;
  if (keep_.value_or(false)) {
    if (!own.empty()) return own;
    return Invalid(
        "--keep-kid needs a key file that is a JWK, with a \"kid\" that is a string in UTF-8; give "
        "the ID with --kid");
  }
  std::string thumbprint = Thumbprint(key);
  if (!keep_ && !own.empty() && own != thumbprint) {
    Log(Severity::kWarning, "the key's thumbprint is used in place of its JWK's \"kid\" ",
        Quote(own), "; choose with --keep-kid or --no-keep-kid");
  }
  return thumbprint;
}

absl::StatusOr<std::string> KidChoice::OfServerKey(const PublicKeyInfo& key) const {
  using Json = nlohmann::json;
  const Json jwk = ParseJson<Json>(key.jwk).value_or(Json());
  const Json set = ParseJson<Json>(key.jwks).value_or(Json());
  if (!jwk.contains("kid") || !jwk["kid"].is_string() || !set.contains("keys"))
    return Invalid("the server's JWK or JWK Set is malformed");
  if (given_.empty()) return jwk["kid"].get<std::string>();

  // This happens to a script that names a `kid`, once the key has been rotated.
  for (const Json& other : set["keys"]) {
    if (other.is_object() && other.value("kid", Json()) == given_ &&
        other.value("n", Json()) != jwk.value("n", Json())) {
      return Invalid("--kid ", Quote(given_), " belongs to another version of the key than ",
                     key.key_version, "; leave it out, or name its version with --key-version");
    }
  }
  return given_;
}

}  // namespace rnsign::cli
