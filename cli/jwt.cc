// Turns JSON Lines of claims into compact JSON Web Tokens (RFC 7519).
#include "cli/claim_lines.h"
#include "cli/key_source.h"

namespace rnsign::cli {
namespace {

struct JwtFlags {
  KeySource source;
  TokenHeaderFlags header;
  bool follows_rotation = false;
};

absl::Status MakeTokens(const JwtFlags& flags) {
  std::optional<std::string> file_kid;
  const auto choose_kid = [&](const PublicKey& key) -> absl::Status {
    RNSIGN_ASSIGN(file_kid, flags.header.kid.OfKeyFile(key));
    return absl::OkStatus();
  };
  const auto sign = [&](Client& client, const SignOptions& held) -> absl::Status {
    const auto fetch = [&] {
      return TokenSigningKey::Fetch(client, flags.follows_rotation ? flags.source.options : held,
                                    flags.header, file_kid);
    };
    RNSIGN_ASSIGN(const TokenSigningKey key, fetch());
    std::optional<ClaimLines::Following> following;
    if (flags.follows_rotation) following = {fetch, client.options().retry_for};
    if (following && key.options.key_fingerprint.empty())
      return Invalid(
          "the server is too old for --follow-rotation: it does not say which key signs");
    LineSigner signer(client, key.options);
    ClaimLines form(signer, key, flags.header.type, following);
    absl::Status status = signer.Run(form);
    form.ReportCountedWarnings();
    const bool has_lost_version = absl::IsNotFound(status) || absl::IsFailedPrecondition(status);
    if (!has_lost_version || following || flags.source.server.empty() ||
        flags.source.options.key_version != 0)
      return status;
    return {status.code(),
            absl::StrCat(status.message(), "; --follow-rotation moves to the active version")};
  };
  return flags.source.WithSigner(sign, choose_kid);
}

}  // namespace

Action DefineJwt(CLI::App& command) {
  SetHelp(command, "Turn JSON Lines of claims into tokens",
          R"(  echo '{"sub": "billing"}' | rnsign jwt --key key.pem
  rnsign jwt --key key.jwk --keep-kid --typ at+jwt < claims > access-tokens
  rnsign jwt --server 127.0.0.1:50051 --key tokens --alg PS256 < claims > tokens
  rnsign jwt --server 127.0.0.1:50051 --key tokens --follow-rotation --urgent   # as a coprocess)");
  const auto flags = std::make_shared<JwtFlags>();
  flags->source.AddSignerFlags(command);
  flags->source.AddUrgentFlag(command);
  flags->header.kid.AddFlags(command);
  AddOption(command, "--typ", "TYPE", flags->header.type,
            "JWT (default), or another such as at+jwt")
      ->check(HeaderText());
  command
      .add_flag("--x5c", flags->header.with_certificates,
                "Put the version's certificates in the header")
      ->needs("--server");
  command
      .add_flag("--follow-rotation", flags->follows_rotation,
                "Sign each line with the version that is active then")
      ->needs("--server")
      ->excludes("--key-version", "--kid");
  return [=] { return MakeTokens(*flags); };
}

}  // namespace rnsign::cli
