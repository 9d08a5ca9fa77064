#include "core/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <iconv.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/status.h"

namespace rnsign {
namespace {

constexpr std::string_view kReplacement = "\xef\xbf\xbd";
constexpr std::array<std::pair<std::string_view, const char*>, 3> kByteOrderMarks = {
    {{"\xef\xbb\xbf", nullptr}, {"\xff\xfe", "UTF-16LE"}, {"\xfe\xff", "UTF-16BE"}}};

void Append(std::string_view text, SecretBytes& out) {
  out.insert(out.end(), AsBytes(text).begin(), AsBytes(text).end());
}

// The length of the printable UTF-8 character above ASCII that starts `text`, or 0.
size_t PrintableUtf8Length(std::string_view text) {
  if (absl::ascii_isascii(text[0])) return 0;
  char32_t code = 0;
  MutableByteView out(reinterpret_cast<uint8_t*>(&code), sizeof code);
  std::string_view rest = text;
  Transcode("UTF-8", rest, "UCS-4LE", out);
  const bool moves_text = code >= 0x2028 && code <= 0x202e;  // Line breaks and direction changes.
  return code < 0xa0 || code > 0x10ffff || moves_text ? 0 : text.size() - rest.size();
}

}  // namespace

int Transcode(const char* from, std::string_view& in, const char* to, MutableByteView& out) {
  iconv_t converter = iconv_open(to, from);
  RNSIGN_CHECK(reinterpret_cast<intptr_t>(converter) != -1);
  char* source = const_cast<char*>(in.data());
  char* target = reinterpret_cast<char*>(out.data());
  size_t unread = in.size(), room = out.size();
  const int error = iconv(converter, &source, &unread, &target, &room) == SIZE_MAX ? errno : 0;
  iconv_close(converter);
  in.remove_prefix(in.size() - unread);
  out = out.last(room);
  return error;
}

void TextDecoder::Decode(ByteView chunk, SecretBytes& out) {
  Append(AsText(chunk), held_);
  std::string_view rest = AsText(held_);
  for (const auto& [mark, encoding] : kByteOrderMarks) {
    if (is_past_mark_) break;
    if (mark.starts_with(rest) && mark != rest) return;
    is_past_mark_ = absl::ConsumePrefix(&rest, mark);
    if (is_past_mark_) encoding_ = encoding;
  }
  is_past_mark_ = true;
  if (encoding_ == nullptr) Append(std::exchange(rest, {}), out);
  if (!rest.empty()) {
    out.resize(out.size() + 2 * rest.size());
    MutableByteView room = std::span(out).last(2 * rest.size());
    for (; Transcode(encoding_, rest, "UTF-8", room) == EILSEQ; rest.remove_prefix(2))
      room = room.subspan(kReplacement.copy(reinterpret_cast<char*>(room.data()), room.size()));
    out.resize(out.size() - room.size());
  }
  held_.erase(held_.begin(), held_.end() - std::ssize(rest));
}

void TextDecoder::Finish(SecretBytes& out) {
  if (!held_.empty()) Append(is_past_mark_ ? kReplacement : AsText(held_), out);
  *this = {};
}

SecretBytes DecodeText(ByteView file) {
  TextDecoder decoder;
  SecretBytes text;
  if (file.size() >= 4 && file[0] != file[1]) {
    if (file[1] == 0 && file[3] == 0) decoder.Decode(AsBytes("\xff\xfe"), text);
    if (file[0] == 0 && file[2] == 0) decoder.Decode(AsBytes("\xfe\xff"), text);
  }
  decoder.Decode(file, text);
  decoder.Finish(text);
  return text;
}

SecretBytes AsciiOf(SecretBytes text) {
  std::erase_if(text, [](uint8_t c) { return !absl::ascii_isprint(c) && !absl::ascii_isspace(c); });
  return text;
}

std::optional<SecretBytes> DecodeBase64(std::string_view text) {
  SecretBytes digits(text.begin(), text.end());
  std::erase_if(digits, [](uint8_t c) { return absl::ascii_isspace(c); });
  for (uint8_t& c : digits) c = c == '-' ? '+' : c == '_' ? '/' : c;
  while (!digits.empty() && digits.back() == '=') digits.pop_back();
  if (digits.size() % 4 == 1 || absl::StrContains(AsText(digits), '=')) return std::nullopt;

  const size_t length = digits.size() * 3 / 4;
  digits.resize(RoundUp(digits.size(), 4), 'A');
  SecretBytes bytes(digits.size() / 4 * 3);
  if (EVP_DecodeBlock(bytes.data(), digits.data(), static_cast<int>(digits.size())) !=
      std::ssize(bytes))
    return std::nullopt;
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
    const size_t length = absl::ascii_isprint(text[0]) ? 1 : PrintableUtf8Length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string Quote(std::string_view text) {
  constexpr size_t kMaxBytes = 200;
  std::string quoted = "'";
  for (std::string_view rest = text.substr(0, kMaxBytes); !rest.empty();) {
    const size_t length = PrintableUtf8Length(rest);
    quoted +=
        length != 0 ? std::string(rest.substr(0, length)) : absl::CHexEscape(rest.substr(0, 1));
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  return absl::StrCat(quoted, text.size() > kMaxBytes ? "...'" : "'");
}

}  // namespace rnsign
