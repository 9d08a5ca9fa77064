#include "pki/issue/table/key_cell.h"

#include <absl/strings/match.h>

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

}  // namespace

absl::StatusOr<std::string> ReadKeyCell(std::string_view cell,
                                        const std::filesystem::path& folder) {
  if (IsObject(cell)) return ReadOneObject(AsBytes(cell));
  // It may be a key in some form that is not known here, and so must not be quoted.
  constexpr size_t kLeastKeyDigits = 64;
  const std::filesystem::path path = folder / cell;
  if (std::error_code ignored; !IsPrintable(cell) || (cell.size() >= kLeastKeyDigits &&
                                                      DecodeBase64(cell) && !exists(path, ignored)))
    return Invalid("it is not PEM, DER in base64, or the name of a file");
  RNSIGN_ASSIGN(const SecretBytes bytes, ReadRegularFile(path));
  absl::StatusOr<std::string> der = ReadOneObject(bytes);
  if (der.ok()) return der;
  return Annotate(der.status(), Quote(path.native()));
}

}  // namespace rnsign::issue
