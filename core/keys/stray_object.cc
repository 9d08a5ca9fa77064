#include "core/keys/stray_object.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "core/text.h"

namespace rnsign {
namespace {

constexpr size_t kLeastDigits = 40, kLeastHexDigits = 256;
constexpr std::string_view kZip = "PK\3\4", kGzip = "\x1f\x8b\x08";

// Takes one character, which JSON or a URL may have escaped. Gives a space for one that is no
// digit of base64.
char TakeDigit(std::string_view& text) {
  size_t length = 1;
  if (text.starts_with('\\')) length = text.starts_with("\\u") ? 6 : 2;
  if (text.starts_with('%')) length = 3;
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(taken.size());
  if (length == 1)
    return absl::ascii_isalnum(taken[0]) || absl::StrContains("+/-_", taken[0]) ? taken[0] : ' ';
  if (absl::EndsWithIgnoreCase(taken, "2b")) return '+';
  return taken == "\\/" || absl::EndsWithIgnoreCase(taken, "2f") ? '/' : ' ';
}

// Takes the digits up to the next character that is none, or a colon that is not within hex.
SecretBytes TakeWord(std::string_view& text) {
  SecretBytes word;
  for (bool is_hex = true; !text.empty();) {
    const bool is_within_hex = is_hex && text[0] == ':' && word.size() > 1 && word[0] == '3';
    const char digit = TakeDigit(text);
    if (is_within_hex && text.size() > 1 && absl::ascii_isxdigit(text[0])) continue;
    if (digit == ' ') break;
    is_hex = is_hex && absl::ascii_isxdigit(digit);
    word.push_back(digit);
  }
  return word;
}

// A long sequence that starts with another, as requests, certificates and public keys do.
bool StartsObject(std::string_view bytes) {
  if (bytes.size() < 5 || bytes[0] != '\x30') return false;
  return (bytes[1] == '\x81' && bytes[3] == '\x30') || (bytes[1] == '\x82' && bytes[4] == '\x30');
}

bool IsStray(std::string_view word) {
  if (word.size() < kLeastDigits) return false;
  SecretBytes decoded = DecodeBase64(word.substr(0, word.size() / 4 * 4)).value_or(SecretBytes());
  if (StartsObject(AsText(decoded)) || AsText(decoded).starts_with(kZip) ||
      AsText(decoded).starts_with(kGzip))
    return true;
  std::erase(decoded, 0);  // Of UTF-16, that leaves the ASCII.
  if (absl::StrContains(AsText(decoded), "-BEGIN")) return true;
  std::string bytes;
  return word.size() >= kLeastHexDigits &&
         absl::HexStringToBytes(word.substr(word.starts_with("0x") ? 2 : 0, 10), &bytes) &&
         StartsObject(bytes);
}

}  // namespace

std::string_view FindStrayObject(std::string_view text) {
  while (text.size() >= kLeastDigits) {
    const std::string_view before = text;
    const SecretBytes word = TakeWord(text);
    // A zip file's members are PEM blocks to us only where they are not compressed.
    if (IsStray(AsText(word)) ||
        (AsText(word).ends_with("PK") && before.substr(word.size() - 2).starts_with(kZip)))
      return before.substr(0, before.size() - text.size());
  }
  return {};
}

}  // namespace rnsign
