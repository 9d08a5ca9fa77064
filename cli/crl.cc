#include <absl/strings/ascii.h>

#include "cli/key_source.h"
#include "cli/pki_flags.h"
#include "core/date.h"
#include "core/text.h"
#include "pki/revocation/crl_job.h"

namespace rnsign::cli {
namespace {

absl::Status WriteCrl(const KeySource& source, const revocation::CrlOptions& options) {
  return source.WithSigner([&](Client& client, const SignOptions& signing) -> absl::Status {
    RNSIGN_ASSIGN(const auto signer, issue::CaSigner::Open(client, signing));
    RNSIGN_ASSIGN(const revocation::CrlSummary summary, revocation::WriteCrl(signer, options));
    LogWarnings(summary.warnings);
    Conclude(absl::StrCat(
        "CRL number ", summary.heading.number.get_str(), " has ", summary.entries,
        summary.entries == 1 ? " entry: " : " entries: ", Quote(options.output.native()),
        ". Write the next before ", TimeText(summary.heading.next_update), "."));
    return absl::OkStatus();
  });
}

}  // namespace

Action DefineCrl(CLI::App& command) {
  SetHelp(command, "Write a CA's certificate revocation list",
          "  rnsign crl --key ca.key --ca-cert ca.crt --db ca.db --out crl.pem\n"
          "  rnsign crl --key root.key --ca-cert root.crt --db ca.db --valid-for 365d --der --out "
          "root.crl");
  const auto source = std::make_shared<KeySource>();
  const auto options = std::make_shared<revocation::CrlOptions>();
  source->AddSignerFlags(command);
  AddPath(command, "--ca-cert", options->ca_certificate, "The CA's certificate, and any above it")
      ->required();
  AddDatabase(command, options->database)->required();
  AddPath(command, "--out", options->output, "The CRL's file, which is replaced all at once")
      ->required();
  command.add_flag("--der", options->as_der,
                   "Write DER, as a profile's crl_urls must serve, and not PEM");
  AddDuration(
      command, "--valid-for", [&time = options->valid_for](absl::Duration given) { time = given; },
      "Until the next update (default: 7d)");
  const auto read_number = [&number = options->number](const std::string& text) {
    const bool is_hex = text.starts_with("0x");
    // GMP would skip white space.
    if (std::ranges::all_of(text, absl::ascii_isalnum) &&
        number.emplace().set_str(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10) == 0)
      return absl::OkStatus();
    return Invalid(Quote(text), " is not a number in decimal, or in hex after 0x");
  };
  AddParsed(command, "--number", "N", read_number, "Default: one more than the last");
  command.add_flag("--keep-expired", options->keeps_expired, "List expired certificates too");
  return [=] { return WriteCrl(*source, *options); };
}

}  // namespace rnsign::cli
