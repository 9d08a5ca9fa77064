#include "core/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <utility>

namespace rnsign {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr std::string_view kUtf16LittleMark = "\xff\xfe";
constexpr std::string_view kUtf16BigMark = "\xfe\xff";
constexpr char32_t kReplacement = 0xfffd;

// The length of the well-formed, printable UTF-8 character above ASCII that starts `text`, or 0.
size_t PrintableUtf8Length(ByteView text) {
  const uint8_t lead = text[0];
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = 2 + size_t{lead >= 0xe0} + size_t{lead >= 0xf0};
  if (text.size() < length) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const uint8_t byte : text.subspan(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr char32_t kLowest[] = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  const bool moves_text = code >= 0x2028 && code <= 0x202e;  // Line breaks and direction changes.
  return code < kLowest[length - 2] || code > 0x10ffff || surrogate || moves_text ? 0 : length;
}

}  // namespace

void TextDecoder::Decode(ByteView chunk, SecretBytes& out) {
  for (; !chunk.empty() && encoding_ == Encoding::kUndecided; chunk = chunk.subspan(1)) {
    ReadMark(chunk.front(), out);
  }
  if (encoding_ == Encoding::kBytes) {
    out.insert(out.end(), chunk.begin(), chunk.end());
  } else {
    for (const uint8_t byte : chunk) ReadUtf16(byte, out);
  }
}

void TextDecoder::Finish(SecretBytes& out) {
  if (encoding_ == Encoding::kUndecided) {
    out.insert(out.end(), held_.begin(), held_.end());
  } else if (!held_.empty() || high_surrogate_ != 0) {
    AppendUtf8(kReplacement, out);
  }
  *this = {};
}

void TextDecoder::ReadMark(uint8_t byte, SecretBytes& out) {
  held_.push_back(static_cast<char>(byte));
  for (const auto& [mark, encoding] :
       {std::pair{kUtf8Mark, Encoding::kBytes}, std::pair{kUtf16LittleMark, Encoding::kUtf16Little},
        std::pair{kUtf16BigMark, Encoding::kUtf16Big}}) {
    if (mark == held_) {
      encoding_ = encoding;
      held_.clear();
      return;
    }
    if (mark.starts_with(held_)) return;
  }
  encoding_ = Encoding::kBytes;
  out.insert(out.end(), held_.begin(), held_.end());
  held_.clear();
}

void TextDecoder::ReadUtf16(uint8_t byte, SecretBytes& out) {
  if (held_.empty()) {
    held_.push_back(static_cast<char>(byte));
    return;
  }
  const auto first = static_cast<uint8_t>(held_[0]);
  held_.clear();
  const char32_t unit = encoding_ == Encoding::kUtf16Big ? first << 8 | byte : byte << 8 | first;
  const char32_t high = std::exchange(high_surrogate_, 0);
  const bool is_low = (unit & 0xfc00) == 0xdc00;
  if (high != 0 && is_low) {
    AppendUtf8(0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)), out);
    return;
  }
  if (high != 0) AppendUtf8(kReplacement, out);
  if ((unit & 0xfc00) == 0xd800) {
    high_surrogate_ = unit;
  } else {
    AppendUtf8(is_low ? kReplacement : unit, out);
  }
}

SecretBytes DecodeText(ByteView file) {
  TextDecoder decoder;
  SecretBytes text;
  if (file.size() >= 4) {
    if (file[1] == 0 && file[3] == 0 && file[0] != 0)
      decoder.Decode(AsBytes(kUtf16LittleMark), text);
    if (file[0] == 0 && file[2] == 0 && file[1] != 0) decoder.Decode(AsBytes(kUtf16BigMark), text);
  }
  decoder.Decode(file, text);
  decoder.Finish(text);
  return text;
}

std::optional<SecretBytes> DecodeBase64(std::string_view text) {
  // Each character's standard digit: a space for white space, and 0 if it has none.
  static constexpr auto kDigitOf = [] {
    std::array<uint8_t, 256> digit_of{};
    for (const auto& [first, last] : {std::pair('A', 'Z'), {'a', 'z'}, {'/', '9'}, {'=', '='}}) {
      for (uint8_t c = first; c <= last; ++c) digit_of[c] = c;
    }
    for (const uint8_t c : std::string_view(" \t\n\v\f\r")) digit_of[c] = ' ';
    digit_of['+'] = digit_of['-'] = '+';
    digit_of['_'] = '/';
    return digit_of;
  }();
  SecretBytes digits(text.size() + 3);
  auto end = digits.begin();
  for (const uint8_t c : text) {
    *end = kDigitOf[c];
    end += kDigitOf[c] == ' ' ? 0 : 1;
  }
  digits.erase(end, digits.end());
  while (!digits.empty() && digits.back() == '=') digits.pop_back();
  if (digits.size() % 4 == 1 || absl::StrContains(AsText(digits), '\0') ||
      absl::StrContains(AsText(digits), '=')) {
    return std::nullopt;
  }

  const size_t length = digits.size() * 3 / 4;
  digits.resize(RoundUp(digits.size(), 4), 'A');
  SecretBytes bytes(digits.size() / 4 * 3);
  if (length != 0) EVP_DecodeBlock(bytes.data(), digits.data(), static_cast<int>(digits.size()));
  bytes.resize(length);
  return bytes;
}

void AppendBase64(ByteView bytes, std::string& out) {
  const size_t start = out.size();
  // The encoder also writes a NUL, over the string's own.
  out.resize(start + 4 * CeilDiv(bytes.size(), 3));
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(&out[start]), bytes.data(),
                  static_cast<int>(bytes.size()));
}

bool IsPrintable(std::string_view text) {
  while (!text.empty()) {
    const size_t length = absl::ascii_isprint(text[0]) ? 1 : PrintableUtf8Length(AsBytes(text));
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string Quote(std::string_view text) {
  constexpr size_t kMaxBytes = 200;
  std::string quoted = "'";
  for (std::string_view rest = text.substr(0, kMaxBytes); !rest.empty();) {
    const size_t length = PrintableUtf8Length(AsBytes(rest));
    quoted +=
        length != 0 ? std::string(rest.substr(0, length)) : absl::CHexEscape(rest.substr(0, 1));
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  return absl::StrCat(quoted, text.size() > kMaxBytes ? "...'" : "'");
}

}  // namespace rnsign
