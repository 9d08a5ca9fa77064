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

// Each with a comma before it. Unlike the rest of a JWK, `x5c` is in standard base64.
std::string CertificateMembers(const CertificateChain& chain) {
  if (chain.empty()) return "";
  const auto append = [](std::string* out, const std::string& der) {
    absl::StrAppend(out, "\"", absl::Base64Escape(der), "\"");
  };
  return absl::StrCat(R"(,"x5c":[)", absl::StrJoin(chain, ",", append), R"(],"x5t#S256":")",
                      absl::WebSafeBase64Escape(HashOf(Hash::kSha256, chain.front())), R"(")");
}

}  // namespace

std::string Thumbprint(const PublicKey& key) {
  return absl::WebSafeBase64Escape(HashOf(Hash::kSha256, "{" + RequiredMembers(key) + "}"));
}

std::string PublicJwk(const PublicKey& key, std::string_view kid,
                      std::span<const Algorithm> algorithms, const CertificateChain& certificates) {
  std::string jwk = absl::StrCat(R"({"kid":)", ToJsonText(nlohmann::json(kid)), R"(,"use":"sig",)");
  if (algorithms.size() == 1)
    absl::StrAppend(&jwk, R"("alg":")", Describe(algorithms[0]).name, R"(",)");
  return absl::StrCat(jwk, RequiredMembers(key), CertificateMembers(certificates), "}");
}

std::string LabelledJwk(const PublicKey& key) {
  const JwkLabels& labels = key.labels();
  std::string jwk = "{";
  for (const auto& [name, value] :
       {std::pair("kid", labels.kid), {"alg", labels.alg}, {"use", labels.use}}) {
    if (!value.empty())
      absl::StrAppend(&jwk, "\"", name, "\":", ToJsonText(nlohmann::json(value)), ",");
  }
  return absl::StrCat(jwk, RequiredMembers(key), "}");
}

std::string JwkSet(std::span<const std::string> jwks) {
  return absl::StrCat(R"({"keys":[)", absl::StrJoin(jwks, ","), "]}");
}

}  // namespace rnsign
