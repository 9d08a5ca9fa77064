#include "cli/key_source.h"
#include "cli/pki_flags.h"
#include "cli/progress.h"
#include "core/date.h"
#include "core/text.h"
#include "pki/revocation/ocsp_job.h"

namespace rnsign::cli {
namespace {

absl::Status WriteResponses(const KeySource& source, revocation::OcspOptions options) {
  options.spot_check = !source.server.empty();
  Progress progress("responses", 0);
  options.on_response = [&](double fraction) {
    progress.SetFraction(fraction);
    progress.Step(absl::OkStatus());
  };
  return source.WithSigner([&](Client& client, const SignOptions& signing) -> absl::Status {
    RNSIGN_ASSIGN(const auto signer, issue::CaSigner::Open(client, signing));
    const absl::StatusOr<revocation::OcspSummary> summary =
        revocation::WriteResponses(signer, options);
    progress.Erase();
    RNSIGN_TRY(summary.status());
    LogWarnings(summary->warnings);
    Conclude(absl::StrCat(summary->good, " good, ", summary->revoked,
                          " revoked: ", Quote(options.output.native()), ". Sign the next before ",
                          TimeText(summary->next_update), "."));
    return absl::OkStatus();
  });
}

}  // namespace

Action DefineOcsp(CLI::App& command) {
  SetHelp(command, "Sign an OCSP response for each certificate of a CA that has not expired",
          "  rnsign ocsp --key ca.key --ca-cert ca.crt --db ca.db --out responses\n"
          "  rnsign ocsp --key ocsp.key --responder-cert ocsp.crt --ca-cert ca.crt --db ca.db "
          "--out responses");
  const auto source = std::make_shared<KeySource>();
  const auto options = std::make_shared<revocation::OcspOptions>();
  source->AddSignerFlags(command);
  AddPath(command, "--ca-cert", options->ca_certificate, "The CA's certificate, and any above it")
      ->required();
  AddPath(command, "--responder-cert", options->responder_certificate,
          "The signing key's certificate, if that is not the CA's key");
  AddDatabase(command, options->database)->required();
  AddPath(command, "--out", options->output,
          "Gets a response a line, in base64, and is replaced all at once")
      ->required();
  AddDuration(
      command, "--valid-for", [&time = options->valid_for](absl::Duration given) { time = given; },
      "Until the next update (default: 4d)");
  return [=] { return WriteResponses(*source, *options); };
}

}  // namespace rnsign::cli
