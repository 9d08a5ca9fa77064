#include "core/armor.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/text.h"

namespace rnsign {
namespace {

using Objects = std::vector<ArmoredObject>;

constexpr std::string_view kBegin = "-BEGIN ";
constexpr std::string_view kEnd = "-END ";

// The length that the header of a DER sequence declares for the whole of it. BER's indefinite
// length, which some PKCS#12 writers use, counts as all of `bytes`.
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
  return objects;
}

// Undoes what JSON, shells, mail and word processors do to PEM. Escaped line ends become spaces,
// so that line numbers stay true.
SecretBytes Normalize(std::string_view text) {
  using Rule = std::pair<std::string_view, std::string_view>;
  static constexpr std::array<Rule, 17> kRules = {{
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
  SecretBytes out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto* rule = absl::ascii_isalnum(text[0])
                           ? kRules.end()
                           : std::ranges::find_if(kRules, [&](const Rule& candidate) {
                               return absl::StartsWithIgnoreCase(text, candidate.first);
                             });
    if (rule == kRules.end()) {
      out.push_back(text[0]);
      text.remove_prefix(1);
    } else if (rule->first == R"(\\)") {  // Escaped twice: drop one backslash and look again.
      text.remove_prefix(1);
    } else {
      out.insert(out.end(), rule->second.begin(), rule->second.end());
      text.remove_prefix(rule->first.size());
    }
  }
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

Objects ReadPem(std::string_view text) {
  Objects objects;
  size_t line = 1;
  for (size_t begin = text.find(kBegin); begin != std::string_view::npos;) {
    line += std::ranges::count(text.substr(0, begin), '\n');
    text.remove_prefix(begin + kBegin.size());
    begin = text.find(kBegin);
    objects.push_back(ReadPemBlock(text.substr(0, begin), line));
  }
  return objects;
}

}  // namespace

absl::StatusOr<Objects> Unarmor(ByteView file) {
  // The second round is for a whole file in base64, as Kubernetes and CI variables hold one.
  SecretBytes unwrapped;
  for (int round = 0; round < 2; ++round) {
    if (LooksLikeDer(file)) return SplitDer(file);
    const SecretBytes normalized = Normalize(AsText(DecodeText(file)));
    const std::string_view text = absl::StripAsciiWhitespace(AsText(normalized));
    if (text.empty() && round == 0) return Invalid("the file is empty");
    if (Objects objects = ReadPem(AsText(normalized)); !objects.empty()) return objects;
    if (absl::StrContains(text, kEnd)) return Invalid("it is truncated: the BEGIN line is missing");
    auto decoded = DecodeBase64(text);
    if (!decoded) break;
    unwrapped = *std::move(decoded);
    file = unwrapped;
  }
  return Invalid("the file is not PEM, DER or base64");
}

}  // namespace rnsign
