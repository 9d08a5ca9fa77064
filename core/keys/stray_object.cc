#include "core/keys/stray_object.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "core/text.h"

namespace rnsign {
namespace {

bool IsOfWord(char c) { return absl::ascii_isalnum(c) || absl::StrContains("+/-_%", c); }

// A long sequence that starts with another, as requests, certificates and public keys do.
bool StartsObject(std::string_view bytes) {
  if (bytes.size() < 5 || bytes[0] != '\x30') return false;
  return (bytes[1] == '\x81' && bytes[3] == '\x30') || (bytes[1] == '\x82' && bytes[4] == '\x30');
}

bool IsStray(std::string_view word) {
  constexpr size_t kLeastDigits = 40, kLeastHexDigits = 256;
  if (absl::StrContains(word, "BEGIN%20") || absl::StrContains(word, "BEGIN+")) return true;
  if (word.size() < kLeastDigits) return false;
  const SecretBytes start = DecodeBase64(word.substr(0, 8)).value_or(SecretBytes());
  if (StartsObject(AsText(start)) || absl::StrContains(AsText(start), "---")) return true;
  std::string bytes;
  return word.size() >= kLeastHexDigits && absl::HexStringToBytes(word.substr(0, 10), &bytes) &&
         StartsObject(bytes);
}

}  // namespace

std::string_view FindStrayObject(std::string_view text) {
  for (const auto* start = text.begin();;) {
    start = std::find_if(start, text.end(), IsOfWord);
    std::string_view word(start, std::find_if_not(start, text.end(), IsOfWord));
    if (word.empty()) return word;
    // The letter of an escape such as "\n", or the "0x" before hex, is no part of it.
    if ((start != text.begin() && start[-1] == '\\') || word.starts_with("0x"))
      word.remove_prefix(word.starts_with("0x") ? 2 : 1);
    if (IsStray(word)) return word;
    start = word.end();
  }
}

}  // namespace rnsign
