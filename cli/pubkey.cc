#include <absl/strings/escaping.h>

#include "cli/key_source.h"
#include "cli/kid.h"
#include "core/keys/public_jwk.h"
#include "core/keys/token_key.h"
#include "core/log.h"
#include "core/text.h"

namespace rnsign::cli {
namespace {

absl::Status PrintPublicKey(const KeySource& source) {
  RNSIGN_ASSIGN(const PublicKey key, source.FetchPublicKey());
  return Print(key.Pem());
}

absl::Status PrintJwks(const KeySource& source, const KidChoice& choice,
                       std::optional<Algorithm> algorithm) {
  if (!source.server.empty()) {
    RNSIGN_ASSIGN(const PublicKeyInfo key, source.AskServer());
    return Print(key.jwks + "\n");
  }
  RNSIGN_ASSIGN(const PublicKey key, source.FetchPublicKey());
  std::vector<Algorithm> asked;
  if (algorithm) {
    RNSIGN_TRY(key.Allows(*algorithm));
    asked = {*algorithm};
  }
  WarnIfNotForVerifying(key, asked);
  RNSIGN_ASSIGN(const std::string kid, choice.OfKeyFile(key));
  return Print(JwkSet({{PublicJwk(key, kid, algorithm ? asked : key.algorithms())}}) + "\n");
}

absl::Status PrintCertificates(const KeySource& source) {
  RNSIGN_ASSIGN(const PublicKeyInfo key, source.AskServer());
  if (!key.certificate_pem.empty()) return Print(key.certificate_pem);
  return absl::NotFoundError(absl::StrCat("the server has no certificate for version ",
                                          key.key_version, " of key ", Quote(source.options.key)));
}

// Only the server knows whether its key is a blind one.
absl::StatusOr<PublicKey> FetchBlindKey(const KeySource& source) {
  if (source.server.empty()) return source.FetchPublicKey();
  RNSIGN_ASSIGN(const PublicKeyInfo info, source.AskServer());
  RNSIGN_ASSIGN(PublicKey key, ParsePublicKey(AsBytes(info.pem), {.allow_weak_keys = true}));
  if (!info.token_key.empty() || !key.Allows(kTokenAlgorithm).ok()) return key;
  return Invalid("key ", Quote(source.options.key),
                 " does not have the purpose blind, or its server is too old to give token keys");
}

absl::Status PrintTokenKey(const KeySource& source) {
  RNSIGN_ASSIGN(const PublicKey key, FetchBlindKey(source));
  RNSIGN_ASSIGN(const std::string der, TokenKey(key));
  WarnIfNotForVerifying(key, {{kTokenAlgorithm}});
  if (key.bits() != kTokenKeyBits) {
    Log(Severity::kWarning, "the key has ", key.bits(), " bits, and the tokens of RFC 9578 need ",
        kTokenKeyBits);
  }
  std::string text = absl::WebSafeBase64Escape(der);
  text.resize(RoundUp(text.size(), 4), '=');  // An issuer's directory keeps the padding.
  return Print(text + "\n");
}

}  // namespace

Action DefinePubkey(CLI::App& command) {
  SetHelp(command, "Print a public key as PEM, as a JWK Set, or for Privacy Pass",
          "  rnsign pubkey --key key.pem > public.pem\n"
          "  rnsign pubkey --server 127.0.0.1:50051 --key tokens --jwks > jwks.json\n"
          "  rnsign pubkey --server 127.0.0.1:50051 --key passes --token-key");
  const auto source = std::make_shared<KeySource>();
  source->AddKeyFlags(command);
  auto* jwks = command.add_flag("--jwks", "Print a JWK Set; of a server's key, with every version");
  AddAlgorithmFlag(command, source->options.algorithm);
  auto* label = command.get_option("--alg")->needs(jwks)->excludes("--server");
  label->description("Label the JWK with this algorithm");
  const auto kid = std::make_shared<KidChoice>();
  kid->AddFlags(command);
  command.get_option("--kid")->needs(jwks)->excludes("--server");
  command.get_option("--keep-kid")->needs(jwks);
  auto* token_key =
      command.add_flag("--token-key", "Print a blind key as RFC 9578's token-key, in base64url")
          ->excludes(jwks);
  auto* certificate =
      command.add_flag("--certificate", "Print the version's certificate and its issuers")
          ->needs("--server")
          ->excludes(jwks, token_key);
  return [=] {
    if (certificate->as<bool>()) return PrintCertificates(*source);
    if (token_key->as<bool>()) return PrintTokenKey(*source);
    if (!jwks->as<bool>()) return PrintPublicKey(*source);
    return PrintJwks(*source, *kid,
                     *label ? std::optional(source->options.algorithm) : std::nullopt);
  };
}

}  // namespace rnsign::cli
