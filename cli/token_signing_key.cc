#include "cli/token_signing_key.h"

#include <absl/strings/escaping.h>

#include "client/same_key.h"
#include "core/json.h"

namespace rnsign::cli {

absl::StatusOr<TokenSigningKey> TokenSigningKey::Fetch(Client& client, const SignOptions& options,
                                                       const TokenHeaderFlags& flags,
                                                       const std::optional<std::string>& kid) {
  RNSIGN_ASSIGN(const PublicKeyInfo info, client.GetPublicKey(options.key, options.key_version));
  SignOptions held = options;
  RNSIGN_TRY(HoldToKeyOf(info, held));
  RNSIGN_ASSIGN(PublicKey key, ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
  nlohmann::json header{{"alg", Describe(options.algorithm).name}, {"typ", flags.type}};
  RNSIGN_ASSIGN(header["kid"], kid ? *kid : flags.kid.OfServerKey(info));
  if (flags.with_certificates) {
    RNSIGN_ASSIGN(const auto jwk, ParseJson<nlohmann::json>(info.jwk));
    if (!jwk.contains("x5c")) {
      return Invalid("--x5c: the server has no certificate for version ", info.key_version,
                     " of key ", Quote(options.key));
    }
    header["x5c"] = jwk["x5c"];
  }
  return TokenSigningKey{std::move(held), std::move(key),
                         absl::WebSafeBase64Escape(ToJsonText(header))};
}

}  // namespace rnsign::cli
