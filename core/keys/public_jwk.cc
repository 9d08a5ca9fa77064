#include "core/keys/public_jwk.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include "core/hash.h"
#include "core/json.h"

namespace rnsign {
namespace {

std::string JwkNumber(const BigInt& value) {
  std::vector<uint8_t> bytes(CeilDiv(BitLength(value), 8));
  ToBigEndian(value, bytes);
  return absl::WebSafeBase64Escape(AsText(bytes));
}

// In the one form that a thumbprint allows.
std::string RequiredMembers(const PublicKey& key) {
  return absl::StrCat(R"("e":")", JwkNumber(key.exponent()), R"(","kty":"RSA","n":")",
                      JwkNumber(key.modulus()), R"(")");
}

}  // namespace

std::string Thumbprint(const PublicKey& key) {
  return absl::WebSafeBase64Escape(HashOf(Hash::kSha256, "{" + RequiredMembers(key) + "}"));
}

std::string PublicJwk(const PublicKey& key, std::string_view kid,
                      std::span<const Algorithm> algorithms) {
  std::string jwk = absl::StrCat(R"({"kid":)", ToJsonText(nlohmann::json(kid)), R"(,"use":"sig",)");
  if (algorithms.size() == 1)
    absl::StrAppend(&jwk, R"("alg":")", Describe(algorithms[0]).name, R"(",)");
  return absl::StrCat(jwk, RequiredMembers(key), "}");
}

std::string JwkSet(std::span<const std::string> jwks) {
  return absl::StrCat(R"({"keys":[)", absl::StrJoin(jwks, ","), "]}");
}

}  // namespace rnsign
