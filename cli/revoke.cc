#include "pki/revocation/revoke.h"

#include <absl/time/clock.h>

#include "cli/certificate_printer.h"
#include "cli/pki_flags.h"

namespace rnsign::cli {
namespace {

struct RevokeFlags {
  std::filesystem::path database, ca_certificate;
  revocation::RevokeOptions options;
  bool as_json = false;
};

std::string Conclusion(const revocation::RevokeOptions& options,
                       const revocation::Revoked& revoked) {
  const size_t changed =
      std::ranges::count(revoked.certificates, true, &revocation::Revoked::Certificate::is_changed);
  const bool lifts = options.reason == x509::Reason::kRemoveFromCrl;
  const bool holds = options.reason == x509::Reason::kCertificateHold;
  std::string text = absl::StrCat(changed, options.dry_run ? " would be " : " ",
                                  lifts   ? "taken off hold"
                                  : holds ? "put on hold"
                                          : "revoked");
  if (const size_t others = revoked.certificates.size() - changed; others > 0)
    absl::StrAppend(&text, ", ", others,
                    lifts   ? " not on hold"
                    : holds ? " held or revoked already"
                            : " revoked already");
  return text + (options.dry_run
                     ? ". Nothing was changed."
                     : ". Clients learn of it from the next `rnsign crl` or `rnsign ocsp`.");
}

absl::Status Revoke(RevokeFlags flags) {
  RNSIGN_ASSIGN(auto database, record::Database::Open(flags.database, record::IfMissing::kFail));
  RNSIGN_ASSIGN(flags.options.issuer, IssuerIn(database, flags.ca_certificate));
  RNSIGN_ASSIGN(const revocation::Revoked revoked, revocation::Revoke(database, flags.options));
  CertificatePrinter printer(database, flags.as_json ? Format::kJsonLines : Format::kTable,
                             absl::Now());
  const absl::Status printed = database.sql().Reading([&]() -> absl::Status {
    for (const auto& certificate : revoked.certificates)
      RNSIGN_TRY(ForEachCertificate(database, {.id = certificate.id},
                                    std::bind_front(&CertificatePrinter::Add, &printer)));
    return printer.Finish();
  });
  LogWarnings(revoked.warnings);
  Conclude(Conclusion(flags.options, revoked));
  return printed;
}

}  // namespace

Action DefineRevoke(CLI::App& command) {
  SetHelp(command, "Revoke certificates in the record: all that are named, or none",
          "  rnsign revoke --db ca.db --reason key_compromise 4A:9F:03:7C\n"
          "  rnsign revoke --db ca.db --reason superseded certs/007.crt serials.txt\n"
          "  rnsign revoke --db ca.db --reason certificate_hold --name sensor-007\n"
          "  rnsign revoke --db ca.db --lift-hold --name sensor-007");
  const auto flags = std::make_shared<RevokeFlags>();
  revocation::RevokeOptions& options = flags->options;
  AddOption(command, "SERIAL", "", options.targets,
            "Serials in hex, files of certificates or of serials, or - for standard input");
  AddDatabase(command, flags->database)->required();
  AddRepeated(command, "--name", "NAME", options.names,
              "Every certificate with this whole name; may be repeated");
  AddRepeated(command, "--names-from", "FILE", options.name_files, "The same, with a name a line");
  AddRepeated(command, "--match", "PATTERN", options.patterns,
              "Every leaf that `certs list --match` finds");
  command.add_flag("--same-key", options.with_same_key,
                   "Also all others for their keys, such as renewals");
  AddPath(command, "--ca-cert", flags->ca_certificate, "Only this CA's certificates");
  const auto read_reason = [&options](const std::string& text) -> absl::Status {
    RNSIGN_ASSIGN(options.reason, x509::ParseReason(text));
    return absl::OkStatus();
  };
  auto* reason =
      AddParsed(command, "--reason", "REASON", read_reason,
                "key_compromise, superseded, cessation_of_operation, affiliation_changed, "
                "privilege_withdrawn, certificate_hold, ca_compromise, aa_compromise, or "
                "unspecified (default)");
  auto* since = AddTime(command, "--invalid-since", x509::DateMeans::kStartOfDay,
                        options.invalid_since, "When the key was lost, if that is known");
  command
      .add_flag_callback(
          "--lift-hold", [&options] { options.reason = x509::Reason::kRemoveFromCrl; },
          "Make held certificates valid again")
      ->excludes(reason, since);
  command.add_flag("--dry-run", options.dry_run, "List the certificates, and change nothing");
  command.add_flag("--json", flags->as_json, "List them as JSON Lines");
  command.parse_complete_callback([&options] {
    if (options.targets.empty() && options.names.empty() && options.name_files.empty() &&
        options.patterns.empty())
      throw CLI::RequiredError("SERIAL or --name");
  });
  return [=] { return Revoke(*flags); };
}

}  // namespace rnsign::cli
