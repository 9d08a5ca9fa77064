#include "core/keys/armor.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/text.h"

namespace rnsign {
namespace {

using namespace std::string_view_literals;
using Objects = std::vector<ArmoredObject>;

constexpr std::string_view kBegin = "-BEGIN ";
constexpr std::string_view kEnd = "-END ";

absl::StatusOr<SecretBytes> TakeWholeSequence(ByteView bytes) {
  const auto length = DeclaredLength(bytes);
  if (length && *length > bytes.size()) {
    return Invalid("it is truncated: ", bytes.size(), " of its ", *length, " bytes are there");
  }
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

// Undoes what JSON, shells, mail and word processors do to PEM. Escaped line ends become spaces,
// so that line numbers stay true.
SecretBytes Normalize(std::string_view text) {
  using Rule = std::pair<std::string_view, std::string_view>;
  static constexpr std::array<Rule, 18> kRules = {{
      {"\0"sv, ""},  // Of UTF-16 that was appended to another encoding.

      {"\r\n", "\n"},
      {"\r", "\n"},
      {R"(\\)", R"(\)"},
      {R"(\n)", " "},
      {R"(\r)", " "},
      {R"(\t)", " "},
      {R"(\/)", "/"},
      {R"(\u003d)", "="},
      {R"(\u002b)", "+"},
      {"\"", " "},
      {"'", " "},
      {"\xc2\xa0", " "},
      {"\xef\xbb\xbf", ""},
      {"\xe2\x80\x8b", ""},
      {"\xe2\x80\x93", "-"},
      {"\xe2\x80\x94", "-"},
      {"\x1a", ""},
  }};
  static constexpr auto kStartsRule = [] {
    std::array<bool, 256> starts{};
    for (const Rule& rule : kRules) starts[static_cast<uint8_t>(rule.first[0])] = true;
    return starts;
  }();
  SecretBytes out(text.size());
  auto end = out.begin();
  while (!text.empty()) {
    const auto* rule = !kStartsRule[static_cast<uint8_t>(text[0])]
                           ? kRules.end()
                           : std::ranges::find_if(kRules, [&](const Rule& candidate) {
                               return absl::StartsWithIgnoreCase(text, candidate.first);
                             });
    if (rule == kRules.end()) {
      *end++ = text[0];
      text.remove_prefix(1);
    } else if (rule->first == R"(\\)") {  // Escaped twice: drop one backslash and look again.
      text.remove_prefix(1);
    } else {
      end = std::ranges::copy(rule->second, end).out;
      text.remove_prefix(rule->first.size());
    }
  }
  out.erase(end, out.end());
  return out;
}

// Takes "`name` value" off the front of a PEM body.
std::string_view TakeHeader(std::string_view name, std::string_view& body) {
  body = absl::StripLeadingAsciiWhitespace(body);
  if (!absl::ConsumePrefix(&body, name)) return {};
  body = absl::StripLeadingAsciiWhitespace(body);
  const std::string_view value = body.substr(0, body.find_first_of(" \t\n"));
  body.remove_prefix(value.size());
  return value;
}

// `block` runs from after "BEGIN " to the next BEGIN line or the end of the text.
ArmoredObject ReadPemBlock(std::string_view block, size_t line) {
  const std::string_view label = block.substr(0, block.find_first_of("-\n"));
  ArmoredObject object{.label = std::string(label), .line = line, .der = SecretBytes()};
  std::string_view body = block.substr(label.size());
  const size_t end = body.find(kEnd);
  if (end == std::string_view::npos) {
    object.der = Invalid("it is truncated: the END line is missing");
    return object;
  }
  body = body.substr(0, end);
  while (body.starts_with('-')) body.remove_prefix(1);
  while (body.ends_with('-')) body.remove_suffix(1);

  TakeHeader("Proc-Type:", body);
  object.dek_info = TakeHeader("DEK-Info:", body);
  auto bytes = DecodeBase64(body);
  if (!bytes || bytes->empty()) {
    object.der = Invalid("it is damaged or truncated: its body is not base64");
  } else {
    object.der = object.dek_info.empty() ? TakeWholeSequence(*bytes) : *std::move(bytes);
  }
  return object;
}

// Text around PEM blocks is ignored, unless it is what is left of another object.
void NoteRemains(std::string_view gap, size_t line, Objects& objects) {
  size_t at = std::string_view::npos;
  for (const std::string_view sign : {kEnd, "\nMII"sv, "\x30\x81"sv, "\x30\x82"sv})
    at = std::min(at, gap.find(sign));
  if (at == std::string_view::npos) return;
  objects.push_back({.line = line + std::ranges::count(gap.substr(0, at + 1), '\n'),
                     .der = Invalid("it is truncated: the BEGIN line is missing")});
}

Objects ReadPem(std::string_view text) {
  Objects objects;
  size_t line = 1;
  const auto take = [&](size_t count) {
    const std::string_view taken = text.substr(0, count);
    line += std::ranges::count(taken, '\n');
    text.remove_prefix(taken.size());
    return taken;
  };
  if (!absl::StrContains(text, kBegin)) return objects;
  while (true) {
    const size_t gap_line = line;
    NoteRemains(take(text.find(kBegin)), gap_line, objects);
    if (!absl::ConsumePrefix(&text, kBegin)) return objects;
    const std::string_view block = text.substr(0, text.find(kBegin));
    objects.push_back(ReadPemBlock(block, line));
    const size_t end = block.find(kEnd);
    take(end == std::string_view::npos ? block.size() : end + kEnd.size());
  }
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

absl::StatusOr<Objects> Unarmor(ByteView file) {
  // The second round is for a whole file in base64, as Kubernetes and CI variables hold one.
  SecretBytes unwrapped;
  for (int round = 0; round < 2; ++round) {
    if (LooksLikeDer(file)) return SplitDer(file);
    const SecretBytes normalized = Normalize(AsText(DecodeText(file)));
    const std::string_view text = absl::StripAsciiWhitespace(AsText(normalized));
    if (text.empty() && round == 0) return Invalid("the file is empty");
    Objects objects = ReadPem(AsText(normalized));
    // What was appended to UTF-16 in another encoding shows only if the file is not decoded.
    if (absl::StrContains(AsText(file), '\0') && absl::StrContains(AsText(file), kBegin))
      objects = ReadPem(AsText(Normalize(AsText(file))));
    if (!objects.empty()) return objects;
    if (absl::StrContains(text, kEnd)) return Invalid("it is truncated: the BEGIN line is missing");
    auto decoded = DecodeBase64(text);
    if (!decoded) break;
    unwrapped = *std::move(decoded);
    file = unwrapped;
  }
  return Invalid("the file is not PEM, DER or base64");
}

}  // namespace rnsign
