#include "pki/import/openssl_index.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "core/text.h"
#include "pki/record/database.h"
#include "pki/x509/serial.h"

namespace rnsign::import {
namespace {

using x509::Reason;

absl::StatusOr<absl::Time> ReadTime(std::string_view text) {
  const std::string der =
      der::Write(text.size() == 13 ? der::kUtcTime : der::kGeneralizedTime, text);
  der::Fault fault;
  const absl::Time time = der::Reader(der, fault).TakeTime();
  if (fault) return Invalid(Quote(text), " is not a time such as 300131235959Z");
  return time;
}

// A time, and then perhaps a reason, and after three of OpenSSL's own reasons one more value.
absl::StatusOr<std::optional<x509::Revocation>> ReadRevocation(std::string_view text) {
  std::vector<std::string_view> parts = absl::StrSplit(text, absl::MaxSplits(',', 2));
  parts.resize(3);
  x509::Revocation revocation;
  RNSIGN_ASSIGN(revocation.time, ReadTime(parts[0]));
  const std::string reason = absl::AsciiStrToLower(parts[1]);
  if (reason == "keytime" || reason == "cakeytime") {
    revocation.reason = reason == "keytime" ? Reason::kKeyCompromise : Reason::kCaCompromise;
    RNSIGN_ASSIGN(revocation.invalid_since, ReadTime(parts[2]));
  } else if (reason == "holdinstruction") {
    revocation.reason = Reason::kCertificateHold;
  } else if (!reason.empty()) {
    RNSIGN_ASSIGN(revocation.reason, x509::ParseReason(parts[1]));
  }
  if (revocation.reason == Reason::kRemoveFromCrl) return std::nullopt;
  return revocation;
}

// From "/C=US/CN=Ren\xC3\xA9", where "\/" and "\+" are those characters within a value.
void ReadSubject(std::string_view line, record::Summary& certificate) {
  std::string subject, attribute;
  const auto end_attribute = [&] {
    for (const std::string_view type : {"CN=", "serialNumber=", "emailAddress="}) {
      if (attribute.starts_with(type)) certificate.IndexName(attribute.substr(type.size()));
    }
    absl::StrAppend(&subject, subject.empty() ? "" : ", ", std::exchange(attribute, {}));
  };
  for (std::string byte; !line.empty();) {
    if (line.starts_with("\\x") && line.size() >= 4 &&
        absl::HexStringToBytes(line.substr(2, 2), &byte)) {
      attribute += byte;
      line.remove_prefix(4);
    } else if (absl::ConsumePrefix(&line, "/")) {
      end_attribute();
    } else {
      if (line.starts_with("\\/") || line.starts_with("\\+")) line.remove_prefix(1);
      attribute += line.front();
      line.remove_prefix(1);
    }
  }
  end_attribute();
  certificate.subject = record::Printable(std::move(subject));
}

}  // namespace

bool IndexLine::Resembles(std::string_view line) {
  return line.size() > 2 && absl::ascii_isupper(line[0]) && absl::ascii_isblank(line[1]) &&
         absl::StrContains(line, 'Z') && absl::StrContains(line, '/');
}

absl::StatusOr<IndexLine> IndexLine::Read(std::string_view line) {
  if (absl::StrContains(absl::StripTrailingAsciiWhitespace(line), '\r'))
    return Invalid("it has several lines that end in CR alone; save the file with LF line ends");
  const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits('\t', 5));
  if (fields.size() < 6) return Invalid("it does not have six fields with tabs between them");
  const std::string_view status = fields[0];
  if (status != "V" && status != "R" && status != "E")
    return Invalid("its status ", Quote(status), " is not V, R or E");
  IndexLine read;
  RNSIGN_ASSIGN(read.certificate.not_after, ReadTime(fields[1]));
  RNSIGN_ASSIGN(read.certificate.serial, x509::ParseSerial(fields[3]));
  ReadSubject(absl::StripTrailingAsciiWhitespace(fields[5]), read.certificate);
  if (status == "V" && !fields[2].empty())
    return Invalid("its status is V, and yet it has a revocation");
  if (status == "R" || !fields[2].empty()) {
    RNSIGN_ASSIGN(read.revocation, ReadRevocation(fields[2]));
  }
  return read;
}

}  // namespace rnsign::import
