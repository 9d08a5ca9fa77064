#include "pki/issue/table/key_cell.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "core/regular_file.h"
#include "core/text.h"
#include "pki/issue/decode.h"
#include "pki/x509/certificate.h"

namespace rnsign::issue {
namespace {

// PKCS#1's RSAPublicKey: two numbers, where a private key has nine.
bool IsBareRsaKey(std::string_view der) {
  der::Fault fault;
  der::Reader numbers = der::Reader(der, fault).Enter(der::kSequence);
  numbers.TakeNatural();
  numbers.TakeNatural();
  numbers.RequireEnd();
  return !fault;
}

absl::StatusOr<std::string> ReadOneObject(ByteView bytes) {
  RNSIGN_ASSIGN(const std::vector<ArmoredObject> objects, Unarmor(bytes, Search::kEverywhere));
  std::vector<std::string> found;
  for (const ArmoredObject& object : objects) {
    if (object.der.ok() && IsBareRsaKey(AsText(*object.der))) {
      found.push_back(x509::WriteRsaKey(AsText(*object.der)));
    } else if (IsPrivateKey(object)) {
      return Invalid("it has a private key, which should not be handed over");
    } else {
      RNSIGN_TRY(object.der.status());
      found.emplace_back(AsText(*object.der));
    }
  }
  if (found.size() > 1) return Invalid("it has ", found.size(), " objects, and a row is for one");
  if (found.front().size() > x509::kMaxObjectBytes) return Invalid("it passes the limit of 64 KiB");
  return std::move(found.front());
}

// In base64, a DER sequence starts with M. The shortest that matters, an Ed25519 key, has 60
// digits.
bool IsObject(std::string_view cell) {
  constexpr size_t kLongestName = 1024;
  return absl::StrContains(cell, "--BEGIN") || absl::StrContains(cell, "BEGIN ") ||
         cell.size() > kLongestName || absl::StrContains(cell, '\n') ||
         (cell.size() >= 59 && cell.starts_with('M') && DecodeBase64(cell));
}

// Gives DER. Secure elements print a key of P-256 as its two coordinates, with or without 04
// before.
std::optional<std::string> FromHex(std::string_view cell) {
  constexpr size_t kPointBytes = 64, kLeastDerBytes = 44;
  std::string digits(absl::StripPrefix(cell, "0x")), bytes;
  std::erase_if(digits, [](char c) { return c == ':' || absl::ascii_isspace(c); });
  if (!absl::HexStringToBytes(digits, &bytes)) return std::nullopt;
  if (bytes.size() == kPointBytes) bytes.insert(0, "\4");
  if (bytes.size() == 1 + kPointBytes && bytes[0] == 4) {
    return der::Sequence(
        der::Sequence(der::Write(der::kOid, oid::kEc), der::Write(der::kOid, oid::kP256)),
        der::Bits(bytes));
  }
  if (bytes.size() >= kLeastDerBytes && LooksLikeDer(AsBytes(bytes))) return bytes;
  return std::nullopt;
}

// A long cell that does not end like a file's name may be a private key in some other form.
bool MayBeSecret(std::string_view cell) {
  constexpr size_t kLeastKeyDigits = 32, kLongestExtension = 8;
  const size_t dot = cell.rfind('.');
  const bool has_extension = dot != cell.npos && cell.size() - dot <= 1 + kLongestExtension &&
                             std::ranges::all_of(cell.substr(dot + 1), absl::ascii_isalnum);
  return cell.size() >= kLeastKeyDigits && !has_extension;
}

}  // namespace

absl::StatusOr<std::string> ReadKeyCell(std::string_view cell,
                                        const std::filesystem::path& folder) {
  if (const std::optional<std::string> der = FromHex(cell)) return ReadOneObject(AsBytes(*der));
  if (IsObject(cell)) return ReadOneObject(AsBytes(cell));
  const std::filesystem::path path = folder / cell;
  if (std::error_code ignored; !IsPrintable(cell) || (MayBeSecret(cell) && !exists(path, ignored)))
    return Invalid(
        "it is not PEM, DER in base64 or hex, a point of P-256 in hex, or a file's name");
  RNSIGN_ASSIGN(const SecretBytes bytes, ReadRegularFile(path));
  absl::StatusOr<std::string> der = ReadOneObject(bytes);
  if (der.ok()) return der;
  return Annotate(der.status(), Quote(path.native()));
}

}  // namespace rnsign::issue
