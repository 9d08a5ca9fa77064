#include "pki/revocation/targets.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <map>
#include <ranges>

#include "core/line_reader.h"
#include "core/short_hash.h"
#include "pki/import/certificate_reader.h"
#include "pki/issue/sources.h"
#include "pki/record/database.h"
#include "pki/x509/distinguished_name.h"

namespace rnsign::revocation {
namespace {

namespace fs = std::filesystem;

// A column that was saved from a spreadsheet may have quotes.
std::string_view Unquoted(std::string_view line) {
  line = absl::StripAsciiWhitespace(absl::StripSuffix(line, "\x1a"));
  return absl::StripSuffix(absl::StripPrefix(line, "\""), "\"");
}

// A serial of 16 bytes or more is random, and so no other certificate's name.
std::string IfLikeName(std::string_view text) {
  return text.size() < 32 && !text.starts_with("0x") ? std::string(text) : "";
}

}  // namespace

absl::Status ForEachItem(
    const std::string& path,
    absl::FunctionRef<absl::Status(std::string_view item, size_t line)> visit) {
  constexpr size_t kMaxLineBytes = 4096;
  RNSIGN_ASSIGN(File file, path == "-" ? File::StandardInput() : File::OpenToRead(path));
  LineReader lines(std::move(file));
  std::string line;
  for (size_t number = 1;; ++number) {
    RNSIGN_ASSIGN(const bool has_line, lines.Next(line, kMaxLineBytes));
    if (!has_line) return absl::OkStatus();
    const std::string_view item = Unquoted(line);
    if (!item.empty() && !item.starts_with('#')) RNSIGN_TRY(visit(item, number));
  }
}

absl::Status Targets::Read(const std::vector<std::string>& arguments, const fs::path& database) {
  for (const std::string& argument : arguments) {
    std::error_code ignored;
    const absl::StatusOr<std::string> serial = x509::ParseSerial(argument);
    const bool is_there = argument == "-" || fs::exists(argument, ignored);
    if (serial.ok() && is_there) {
      return Invalid(Quote(argument), " is a serial and a file's name too; put 0x or ./ before it");
    }
    if (serial.ok()) {
      list_.push_back({.serial = *serial, .digits = IfLikeName(argument)});
      continue;
    }
    if (!is_there) return Invalid(serial.status().message(), " or a file; for a name, use --name");
    RNSIGN_TRY(record::Database::CheckIsApart(database, argument));
    RNSIGN_ASSIGN(const bool has_serials,
                  fs::is_directory(argument, ignored) ? false : ReadSerials(argument));
    if (!has_serials) RNSIGN_TRY(ReadCertificates(argument, record::Database::FilesOf(database)));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Targets::ReadSerials(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : Quote(path);
  const size_t before = list_.size();
  bool is_list = true;
  const absl::Status status = ForEachItem(path, [&](std::string_view text, size_t line) {
    if (absl::EqualsIgnoreCase(text, "serial")) return absl::OkStatus();
    if (const absl::StatusOr<std::string> serial = x509::ParseSerial(text); serial.ok()) {
      list_.push_back({.serial = *serial, .source = path, .digits = IfLikeName(text)});
      return absl::OkStatus();
    }
    is_list = list_.size() > before || issue::IsPipe(path);
    return Invalid(name, " line ", line, " is not one serial number in hex",
                   absl::StrContains(text, "BEGIN") ? "; give certificates as files" : "");
  });
  if (!is_list) return false;
  RNSIGN_TRY(status);
  if (list_.size() == before) return Invalid(name, " names no certificate");
  return true;
}

absl::Status Targets::ReadCertificates(const std::string& path, const std::vector<fs::path>& ours) {
  std::set<std::string_view> issuers;
  std::map<uint64_t, std::pair<std::string, Target>> cas;  // With their subjects.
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
        Target target{found->serial, path, issuer, ShortHash(found->der)};
        if (found->is_ca || found->authority_key_id.empty()) {
          const std::string_view subject = x509::Certificate::Read(found->der)->claims.subject;
          if (found->is_ca || subject == issuer) {
            cas.try_emplace(target.fingerprint, subject, target);
            return absl::OkStatus();
          }
        }
        list_.push_back(std::move(target));
        return absl::OkStatus();
      }));
  for (const auto& [subject, target] : std::views::values(cas)) {
    if (std::ranges::none_of(issuers, std::bind_front(x509::IsSameName, subject)))
      list_.push_back(target);
  }
  if (list_.size() > before) return absl::OkStatus();
  return Invalid(Quote(path),
                 " has only a root, which no CRL can revoke: clients must stop trusting it");
}

}  // namespace rnsign::revocation
