#include "core/keys/armor.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/keys/stray_object.h"
#include "core/text.h"

namespace rnsign {
namespace {

using namespace std::string_view_literals;
using Objects = std::vector<ArmoredObject>;

constexpr std::string_view kBegin = "BEGIN ";
constexpr std::string_view kEnd = "END ";
constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kNoBegin = "it is truncated: the BEGIN line is missing";
constexpr std::string_view kStray =
    "it looks like a request or an archive, outside any PEM block; save each request as PEM";

absl::StatusOr<SecretBytes> TakeWholeSequence(ByteView bytes) {
  const auto length = DeclaredLength(bytes);
  if (length && *length > bytes.size())
    return Invalid("it is truncated: ", bytes.size(), " of its ", *length, " bytes are there");
  return SecretBytes(bytes.begin(),
                     bytes.begin() + static_cast<ptrdiff_t>(length.value_or(bytes.size())));
}

Objects SplitDer(ByteView bytes) {
  Objects objects;
  while (LooksLikeDer(bytes)) {
    const auto& der = objects.emplace_back(ArmoredObject{.der = TakeWholeSequence(bytes)}).der;
    bytes = bytes.subspan(der.ok() ? der->size() : bytes.size());
  }
  if (AsText(bytes).find_first_not_of("\0\t\n\r \x1a"sv) != std::string_view::npos) {
    objects.push_back({.der = Invalid("it is not DER, as what came before it is")});
  }
  return objects;
}

bool IsDigit(char c) { return absl::ascii_isalnum(c) || absl::StrContains("+/-_", c); }

// The one rule for text: skip each byte that cannot belong, which leaves the ASCII of any encoding.
// Only the last byte of a no-break space or a long dash stays, and what marks the start of DER.
void KeepAscii(SecretBytes& text) {
  for (uint8_t& c : text) {
    const bool stays = c < 0x80 || c == 0x93 || c == 0x94 || c == 0x81 || c == 0x82;
    c = stays ? c : c == 0xa0 ? ' ' : 0;
  }
  if (absl::StrContains(AsText(text), '\0')) std::erase(text, 0);
}

// Skips quotes and escapes too, except JSON's for '+' and '/'. Other punctuation is an error, so
// that a request which has been commented out is not taken for a live one.
SecretBytes DecodeDigits(std::string_view text) {
  if (auto plain = DecodeBase64(text)) return *std::move(plain);
  SecretBytes digits;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (c == '\\' && i + 1 < text.size() && absl::ascii_isalpha(text[i + 1])) {
      c = absl::StartsWithIgnoreCase(text.substr(i), "\\u002b") ? '+' : ' ';
      i += absl::ascii_tolower(text[i + 1]) == 'u' ? 5 : 1;
    }
    if (absl::ascii_isgraph(c) && c != '"' && c != '\'' && c != '\\') digits.push_back(c);
  }
  return DecodeBase64(AsText(digits)).value_or(SecretBytes());
}

std::string_view TakeWhile(std::string_view& text, bool (*belongs)(char)) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, belongs));
  text.remove_prefix(taken.size());
  return taken;
}

std::string_view TakeLabel(std::string_view& text) {
  return absl::StripAsciiWhitespace(
      TakeWhile(text, [](char c) { return absl::ascii_isprint(c) && c != '-' && c != '\\'; }));
}

// A hyphen, or the end of an en or em dash in UTF-8 or UTF-16, as word processors write them.
bool EndsInDash(std::string_view text) {
  return (!text.empty() && absl::StrContains("-\x93\x94\x13\x14", text.back())) ||
         text.ends_with("\x13 ") || text.ends_with("\x14 ");
}

size_t FindAfterDash(std::string_view text, std::string_view word, size_t from = 0) {
  size_t at = text.find(word, from);
  while (at != kNowhere && !EndsInDash(text.substr(0, at))) at = text.find(word, at + 1);
  return at;
}

// Whether `word` is at that place on a line that begins or ends one of our objects, and not in
// prose such as "BACK-END servers" or "-----END OF MESSAGE-----".
bool IsBoundary(std::string_view text, size_t at, std::string_view word) {
  std::string_view rest = text.substr(at);
  if (!absl::ConsumePrefix(&rest, word) || !EndsInDash(text.substr(0, at))) return false;
  if (at > 1 && absl::ascii_isalnum(text[at - 2])) return false;
  const std::string label = absl::AsciiStrToUpper(TakeLabel(rest));
  const auto is_in_label = [&](std::string_view part) { return absl::StrContains(label, part); };
  const bool is_cut_short = "CERT"sv.starts_with(label) || (word == kBegin && rest.empty());
  return is_cut_short || std::ranges::any_of(std::array{"CERT", "CSR", "KEY", "PKCS"}, is_in_label);
}

struct Block {
  ArmoredObject object;
  bool has_more = false;  // Whether enough for another object follows that one.
};

// `block` runs from after "BEGIN " up to "END ", if it `has_end`.
Block ReadBlock(std::string_view block, bool has_end) {
  constexpr size_t kLeastObjectBytes = 128;
  ArmoredObject object{.label = std::string(TakeLabel(block)),
                       .der = Invalid("it is truncated: the END line is missing")};
  if (!has_end) return {std::move(object)};
  const auto is_filler = [](char c) { return c == '-' || !absl::ascii_isgraph(c); };
  TakeWhile(block, is_filler);
  while (!block.empty() && is_filler(block.back())) block.remove_suffix(1);
  if (const size_t header = block.find("DEK-Info:"); header != kNowhere) {
    block.remove_prefix(block.find(':', header) + 1);
    TakeWhile(block, is_filler);
    object.dek_info = TakeWhile(block, [](char c) { return IsDigit(c) || c == ','; });
  }
  SecretBytes bytes = DecodeDigits(block);
  const size_t size = bytes.size();
  if (bytes.empty()) {
    object.der = Invalid("it is damaged or truncated: its body is not base64");
  } else {
    object.der = object.dek_info.empty() ? TakeWholeSequence(bytes) : std::move(bytes);
  }
  const bool has_more = object.der.ok() && size - object.der->size() >= kLeastObjectBytes;
  return {std::move(object), has_more};
}

// Text around blocks is ignored, unless it is what is left of another object: its END line, its
// first line of base64, or its DER.
size_t FindRemains(std::string_view text) {
  for (size_t at = 1; at < text.size(); ++at) {
    std::string_view rest = text.substr(at);
    const bool is_der = text[at - 1] == '0' && (rest[0] == '\x81' || rest[0] == '\x82') &&
                        absl::StrContains(rest.substr(1, 12), "\x02\x01");  // Its version.
    if (is_der || IsBoundary(text, at, kEnd)) return at;
    if (text[at - 1] != '\n' && text[at - 1] != '\r') continue;
    const bool is_sequence = rest.substr(0, 3) >= "MIG" && rest.substr(0, 3) <= "MII";
    if (is_sequence && TakeWhile(rest, IsDigit).size() > 32) return at;
  }
  return kNowhere;
}

// What should be reported of the text between two blocks, by where it starts.
std::map<size_t, std::string_view> FindLost(std::string_view gap, Search search) {
  std::map<size_t, std::string_view> causes;
  if (const size_t at = FindRemains(gap); at != kNowhere) causes.emplace(at, kNoBegin);
  for (std::string_view rest = gap; search == Search::kEverywhere;) {
    const std::string_view stray = FindStrayObject(rest);
    if (stray.empty()) break;
    causes.emplace(stray.data() - gap.data(), kStray);
    rest = {stray.end(), rest.end()};
  }
  return causes;
}

Objects ReadPem(std::string_view text, Search search) {
  Objects objects;
  size_t line = 1, counted = 0;
  const auto add = [&](ArmoredObject object, size_t at) {
    object.line = line += CountLines(text.substr(counted, at - counted));
    counted = at;
    objects.push_back(std::move(object));
  };
  size_t gap = 0;  // Where the text after the last block starts.
  const auto note_lost = [&](size_t end) {
    for (const auto& [at, cause] : FindLost(text.substr(gap, end - gap), search))
      add({.der = Invalid(cause)}, gap + at);
  };
  for (size_t at = FindAfterDash(text, kBegin), next = 0; at != kNowhere; at = next) {
    next = FindAfterDash(text, kBegin, at + 1);
    const size_t start = at + kBegin.size();
    const std::string_view block = text.substr(start, next - start);
    const size_t end = FindAfterDash(block, kEnd);
    auto [object, has_more] = ReadBlock(block.substr(0, end), end != kNowhere);
    if (!object.der.ok() && !IsBoundary(text, at, kBegin)) continue;
    note_lost(at);
    add(std::move(object), at);
    if (has_more && search == Search::kEverywhere)
      add({.der = Invalid("it follows another object within one PEM block")}, at);
    gap = start + std::min(end, block.size());
  }
  if (!objects.empty()) note_lost(text.size());
  return objects;
}

}  // namespace

std::optional<size_t> DeclaredLength(ByteView bytes) {
  if (bytes.size() < 2 || bytes[0] != 0x30) return std::nullopt;
  if (bytes[1] < 0x80) return 2 + bytes[1];
  if (bytes[1] == 0x80) return bytes.size();
  const size_t digits = bytes[1] & 0x7f;
  if (digits > 3 || bytes.size() < 2 + digits) return std::nullopt;
  size_t length = 0;
  for (const uint8_t digit : bytes.subspan(2, digits)) length = length << 8 | digit;
  return 2 + digits + length;
}

// A sequence starts with the character '0', so text can look like a short one.
bool LooksLikeDer(ByteView bytes) {
  const auto length = DeclaredLength(bytes);
  return length && (bytes[1] >= 0x80 || *length == bytes.size());
}

size_t StartOfLastBlock(std::string_view text) {
  constexpr size_t kDash = 3;  // At its longest.
  for (size_t at = text.size(); (at = text.rfind("BEGIN", at - 1)) != kNowhere && at > kDash;) {
    if (EndsInDash(text.substr(0, at))) return at - kDash;
  }
  return 0;
}

bool IsOnlyText(std::string_view text) {
  for (size_t at = 0; (at = text.find("BEGIN", at)) != kNowhere; ++at) {
    if (EndsInDash(text.substr(0, at))) return false;
  }
  return FindLost(text, Search::kEverywhere).empty();
}

size_t CountLines(std::string_view text) {
  size_t feeds = 0;
  for (size_t at = 0; (at = text.find('\n', at)) != kNowhere; ++at) ++feeds;
  return feeds != 0 ? feeds : std::ranges::count(text, '\r');
}

absl::StatusOr<Objects> Unarmor(ByteView file, Search search) {
  // The second round is for a whole file in base64, as Kubernetes and CI variables hold one.
  SecretBytes bytes(file.begin(), file.end());
  for (int round = 0; round < 2; ++round) {
    if (LooksLikeDer(bytes)) return SplitDer(bytes);
    KeepAscii(bytes);
    const std::string_view text = AsText(bytes);
    if (Objects objects = ReadPem(text, search); !objects.empty()) return objects;
    for (size_t at = 0; at < text.size(); ++at) {
      if (IsBoundary(text, at, kEnd)) return Invalid(kNoBegin);
    }
    bytes = DecodeDigits(text);
  }
  const SecretBytes ascii = AsciiOf({file.begin(), file.end()});
  if (search == Search::kEverywhere && !FindStrayObject(AsText(ascii)).empty()) {
    return Invalid("the file is not PEM, DER or base64, but seems to hold requests; ",
                   "save each as PEM");
  }
  return Invalid(std::ranges::all_of(ascii, absl::ascii_isspace)
                     ? "the file is empty"
                     : "the file is not PEM, DER or base64");
}

}  // namespace rnsign
