#include "cli/certificate_printer.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "core/file.h"
#include "core/json.h"
#include "pki/x509/certificate.h"
#include "pki/x509/serial.h"
#include "pki/x509/times.h"

namespace rnsign::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kRowFormat = "%-40s  %-7s  %-20s  %s\n";

std::string_view NameOf(record::State state) {
  return record::kStateNames.at(static_cast<size_t>(state));
}

Json TimeOrNull(const std::optional<absl::Time>& time) {
  return time ? Json(TimeText(*time)) : Json();
}

}  // namespace

absl::Status CertificatePrinter::Add(const record::Found& found) {
  constexpr size_t kWriteBytes = size_t{64} << 10;
  if (format_ == Format::kTable) AddRow(found);
  if (format_ == Format::kJsonLines) RNSIGN_TRY(AddJson(found));
  if (format_ == Format::kPem) RNSIGN_TRY(AddPem(found));
  ++count_;
  if (text_.size() < kWriteBytes) return absl::OkStatus();
  return File::StandardOutput().Write(AsBytes(std::exchange(text_, {})));
}

void CertificatePrinter::AddRow(const record::Found& found) {
  if (count_ == 0)
    absl::StrAppendFormat(&text_, kRowFormat, "SERIAL", "STATE", "ENDS", "SUBJECT AND NAMES");
  std::string names(found.subject);
  if (!found.names.empty())
    absl::StrAppend(&names, names.empty() ? "" : "  ",
                    absl::StrReplaceAll(found.names, {{"\n", " "}}));
  absl::StrAppendFormat(
      &text_, kRowFormat, x509::SerialText(found.serial), NameOf(found.StateAt(now_)),
      found.not_after == x509::kNoEnd ? "never" : TimeText(found.not_after), names);
}

absl::Status CertificatePrinter::AddJson(const record::Found& found) {
  if (!issuers_.contains(found.issuer)) {
    RNSIGN_ASSIGN(issuers_[found.issuer], IssuerText(database_, found.issuer));
  }
  const std::optional<x509::Revocation>& revocation = found.revocation;
  Json line = Json::object();
  line["serial"] = x509::SerialText(found.serial);
  line["state"] = NameOf(found.StateAt(now_));
  line["subject"] = found.subject;
  line["names"] = std::vector<std::string>(absl::StrSplit(found.names, '\n', absl::SkipEmpty()));
  line["issuer"] = issuers_[found.issuer];
  line["not_before"] = TimeOrNull(found.not_before);
  line["not_after"] = TimeText(found.not_after);
  line["is_ca"] = found.is_ca;
  line["revoked_at"] = revocation ? Json(TimeText(revocation->time)) : Json();
  line["reason"] = revocation ? Json(x509::NameOf(revocation->reason)) : Json();
  line["invalid_since"] = TimeOrNull(revocation ? revocation->invalid_since : std::nullopt);
  line["renewed_as"] = nullptr;
  if (found.renewed_by != 0) {
    RNSIGN_ASSIGN(const std::string serial, SerialOf(database_, found.renewed_by));
    line["renewed_as"] = x509::SerialText(serial);
  }
  absl::StrAppend(&text_, ToJsonText(line), "\n");
  return absl::OkStatus();
}

absl::Status CertificatePrinter::AddPem(const record::Found& found) {
  RNSIGN_ASSIGN(const std::string der, DerOf(database_, found.id));
  without_contents_ += size_t{der.empty()};
  if (!der.empty()) text_ += x509::CertificatePem(der);
  return absl::OkStatus();
}

absl::Status CertificatePrinter::Finish() {
  RNSIGN_TRY(File::StandardOutput().Write(AsBytes(std::exchange(text_, {}))));
  if (without_contents_ == 0) return absl::OkStatus();
  return Invalid(without_contents_, " of the ", count_,
                 " were not printed, as the record has only ",
                 "their lines of an index; give the certificates to `rnsign certs import`");
}

}  // namespace rnsign::cli
