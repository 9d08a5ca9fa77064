#include "cli/key_source.h"
#include "core/keys/public_jwk.h"

namespace rnsign::cli {
namespace {

absl::Status PrintPublicKey(const KeySource& source) {
  RNSIGN_ASSIGN(const PublicKey key, source.FetchPublicKey());
  return Print(key.Pem());
}

absl::Status PrintJwks(const KeySource& source, std::optional<Algorithm> algorithm) {
  if (!source.server.empty()) {
    RNSIGN_ASSIGN(const PublicKeyInfo key, source.AskServer());
    return Print(key.jwks + "\n");
  }
  RNSIGN_ASSIGN(const PublicKey key, source.FetchPublicKey());
  if (algorithm) RNSIGN_TRY(key.Allows(*algorithm));
  return Print(JwkSet({{PublicJwk(key, algorithm ? std::vector{*algorithm} : key.algorithms())}}) +
               "\n");
}

}  // namespace

Action DefinePubkey(CLI::App& command) {
  SetHelp(command, "Print a public key as PEM, or as a JWK Set",
          "  rnsign pubkey --key key.pem > public.pem\n"
          "  rnsign pubkey --server 127.0.0.1:50051 --key tokens --jwks > jwks.json");
  const auto source = std::make_shared<KeySource>();
  source->AddKeyFlags(command);
  auto* jwks = command.add_flag("--jwks", "Print a JWK Set; of a server's key, with every version");
  AddAlgorithmFlag(command, source->options.algorithm);
  auto* label = command.get_option("--alg")->needs(jwks)->excludes("--server");
  label->description("Label the JWK with this algorithm");
  return [=] {
    if (!jwks->as<bool>()) return PrintPublicKey(*source);
    return PrintJwks(*source, *label ? std::optional(source->options.algorithm) : std::nullopt);
  };
}

}  // namespace rnsign::cli
