#include "pki/x509/crl_file.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include "core/file.h"
#include "pki/x509/der.h"

namespace rnsign::x509 {
namespace {

// What follows the header of a sequence, of which `bytes` may be only the start.
std::string_view WithinSequence(std::string_view bytes) {
  if (bytes.size() < 2 || bytes[0] != der::kSequence) return {};
  const uint8_t length = bytes[1];
  return bytes.substr(std::min<size_t>(length < 0x80 ? 2 : 2 + (length & 0x7f), bytes.size()));
}

}  // namespace

bool CrlFile::Resembles(const std::filesystem::path& path) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) return false;
  const absl::StatusOr<File> file = File::OpenToRead(path);
  const std::string start = file.ok() ? file->ReadAt(0, 4096).value_or("") : "";
  if (absl::StrContains(start, kCrlBegin) || start.starts_with("Certificate Revocation List"))
    return true;
  // After its issuer a CRL has a time, and a certificate a pair of them.
  der::Fault fault;
  der::Reader fields(WithinSequence(WithinSequence(start)), fault);
  fields.TakeIf(der::kInteger);
  fields.Take(der::kSequence);
  fields.Take(der::kSequence);
  fields.TakeTime();
  return !fault;
}

absl::StatusOr<CrlFile> CrlFile::Load(const std::filesystem::path& path) {
  constexpr size_t kMaxBytes = size_t{1} << 30;
  RNSIGN_ASSIGN(const File file, File::OpenToRead(path));
  RNSIGN_ASSIGN(const size_t size, file.Size());
  if (size > kMaxBytes) return Invalid(file.name(), " is larger than the limit of 1 GiB for CRLs");
  RNSIGN_ASSIGN(std::string bytes, file.ReadAt(0, size));
  CrlFile crls{.is_pem = absl::StrContains(bytes, kCrlBegin)};
  if (!crls.is_pem) {
    if (size > 0) crls.ders.push_back(std::move(bytes));
    return crls;
  }
  // `Unarmor` would hold several wiped copies of what may be tens of megabytes.
  std::string_view text = bytes;
  for (size_t at = 0; (at = text.find("-----BEGIN")) != text.npos;) {
    const bool is_crl = text.substr(at).starts_with(kCrlBegin);
    text.remove_prefix(at + (is_crl ? kCrlBegin.size() : 1));
    crls.has_other_blocks |= !is_crl;
    if (is_crl &&
        !absl::Base64Unescape(text.substr(0, text.find(kCrlEnd)), &crls.ders.emplace_back()))
      return Invalid(file.name(), " has a CRL that is not base64");
  }
  return crls;
}

}  // namespace rnsign::x509
