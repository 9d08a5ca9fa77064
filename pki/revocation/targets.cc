#include "pki/revocation/targets.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "core/line_reader.h"
#include "pki/import/certificate_reader.h"
#include "pki/issue/sources.h"
#include "pki/x509/distinguished_name.h"

namespace rnsign::revocation {
namespace {

namespace fs = std::filesystem;

// A column that was saved from a spreadsheet may have quotes.
std::string_view Unquoted(std::string_view line) {
  line = absl::StripAsciiWhitespace(absl::StripSuffix(line, "\x1a"));
  return absl::StripSuffix(absl::StripPrefix(line, "\""), "\"");
}

}  // namespace

absl::Status Targets::Read(const std::vector<std::string>& arguments,
                           const std::vector<fs::path>& ours) {
  for (const std::string& argument : arguments) {
    std::error_code ignored;
    const absl::StatusOr<std::string> serial = x509::ParseSerial(argument);
    const bool is_there = argument == "-" || fs::exists(argument, ignored);
    if (serial.ok() && is_there) {
      return Invalid(Quote(argument), " is a serial and a file's name too; put 0x or ./ before it");
    }
    if (serial.ok()) {
      list_.push_back({*serial});
      continue;
    }
    if (!is_there) return Invalid(serial.status().message(), " or a file; for a name, use --name");
    if (std::ranges::count(ours, fs::weakly_canonical(argument, ignored)) > 0)
      return Invalid(Quote(argument), " is the record itself");
    RNSIGN_ASSIGN(const bool has_serials,
                  fs::is_directory(argument, ignored) ? false : ReadSerials(argument));
    if (!has_serials) RNSIGN_TRY(ReadCertificates(argument, ours));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Targets::ReadSerials(const std::string& path) {
  constexpr size_t kMaxLineBytes = 1024;
  RNSIGN_ASSIGN(File file, path == "-" ? File::StandardInput() : File::OpenToRead(path));
  const std::string name = file.name();
  LineReader lines(std::move(file));
  const size_t before = list_.size();
  std::string line;
  for (size_t number = 1;; ++number) {
    RNSIGN_ASSIGN(const bool has_line, lines.Next(line, kMaxLineBytes));
    if (!has_line) break;
    const std::string_view text = Unquoted(line);
    if (text.empty() || text.starts_with('#') || absl::EqualsIgnoreCase(text, "serial")) continue;
    const absl::StatusOr<std::string> serial = x509::ParseSerial(text);
    if (serial.ok()) {
      list_.push_back({*serial, "", path});
    } else if (list_.size() == before && !issue::IsPipe(path)) {
      return false;
    } else {
      return Invalid(name, " line ", number, " is not one serial number in hex",
                     absl::StrContains(text, "BEGIN") ? "; give certificates as files" : "");
    }
  }
  if (list_.size() == before) return Invalid(name, " names no certificate");
  return true;
}

absl::Status Targets::ReadCertificates(const std::string& path, const std::vector<fs::path>& ours) {
  std::set<std::string_view> issuers;
  std::set<std::tuple<std::string, std::string_view, std::string>> cas;  // Subject, issuer, serial.
  const size_t before = list_.size();
  RNSIGN_TRY(import::ReadCertificates(
      path, ours, [&](const issue::Entry& entry, absl::StatusOr<record::Summary> found) {
        if (!found.ok()) {
          return Invalid(entry.Place(), ": ", found.status().message(),
                         entry.source == path && entry.line == 1
                             ? ". A list of serials must have one a line, and nothing else"
                             : "");
        }
        const std::string_view issuer =
            *issuers.insert(*issuers_.insert(found->issuer).first).first;
        if (found->is_ca || found->authority_key_id.empty()) {
          const std::string_view subject = x509::Certificate::Read(found->der)->claims.subject;
          if (found->is_ca || subject == issuer) {
            cas.emplace(subject, issuer, found->serial);
            return absl::OkStatus();
          }
        }
        list_.push_back({std::move(found->serial), issuer, path});
        return absl::OkStatus();
      }));
  for (const auto& [subject, issuer, serial] : cas) {
    if (std::ranges::none_of(issuers, std::bind_front(x509::IsSameName, subject)))
      list_.push_back({serial, issuer, path});
  }
  if (list_.size() > before) return absl::OkStatus();
  return Invalid(Quote(path),
                 " has only a root, which no CRL can revoke: clients must stop trusting it");
}

}  // namespace rnsign::revocation
