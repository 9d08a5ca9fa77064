#include "pki/x509/der.h"

#include <absl/strings/ascii.h>
#include <openssl/objects.h>

#include <algorithm>
#include <array>

#include "core/bytes.h"
#include "core/openssl.h"

namespace rnsign::der {

using AsnObject = Owned<ASN1_OBJECT, ASN1_OBJECT_free>;

Element Reader::Take() {
  const ByteView bytes = AsBytes(rest_);
  Require(bytes.size() >= 2 && (bytes[0] & 0x1f) != 0x1f && bytes[0] != 0);
  if (!sound_) return {};
  size_t header = 2;
  size_t length = bytes[1];
  if (length >= 0x80) {
    header += length - 0x80;
    Require(header > 2 && header <= 5 && header <= bytes.size() && bytes[2] != 0);
    if (!sound_) return {};
    length = 0;
    for (const uint8_t digit : bytes.subspan(2, header - 2)) length = length << 8 | digit;
    Require(length >= 0x80);
  }
  Require(length <= bytes.size() - header);
  if (!sound_) return {};
  const std::string_view whole = rest_.substr(0, header + length);
  rest_.remove_prefix(whole.size());
  return {bytes[0], whole.substr(header), whole};
}

Element Reader::Take(uint8_t tag) {
  Require(At(tag));
  return Take();
}

std::string_view Reader::TakeOid() {
  const std::string_view content = Take(kOid).content;
  bool at_start = true;  // Of an arc, which has no leading zero and ends below 0x80.
  for (const uint8_t byte : content) {
    Require(!at_start || byte != 0x80);
    at_start = byte < 0x80;
  }
  Require(!content.empty() && at_start);
  return content;
}

std::string_view Reader::TakeNatural() {
  const ByteView content = AsBytes(Take(kInteger).content);
  Require(!content.empty() && content[0] < 0x80);
  if (!sound_) return {};
  if (content[0] != 0) return AsText(content);
  Require(content.size() == 1 || content[1] >= 0x80);
  return AsText(content.subspan(1));
}

std::string_view Reader::TakeBits() {
  const std::string_view content = Take(kBitString).content;
  Require(content.starts_with('\0'));
  return sound_ ? content.substr(1) : std::string_view();
}

bool Reader::TakeOptionalBoolean() {
  const std::string_view content = TakeIf(kBoolean).content;
  return !content.empty() && content[0] != 0;
}

absl::Time Reader::TakeTime() {
  const Element element = Take(At(kUtcTime) ? kUtcTime : kGeneralizedTime);
  std::string text(element.content);
  if (element.tag == kUtcTime) text.insert(0, text < "50" ? "20" : "19");
  absl::Time time;
  Require(text.size() == 15 && std::all_of(text.begin(), text.end() - 1, absl::ascii_isdigit) &&
          absl::ParseTime("%E4Y%m%d%H%M%SZ", text, &time, nullptr));
  return time;
}

void Reader::TakeAll(int depth) {
  while (!empty()) {
    Require(depth > 0);
    const Element element = Take();
    if ((element.tag & 0x20) != 0) Within(element.content).TakeAll(depth - 1);
  }
}

std::string Header(uint8_t tag, size_t length) {
  std::string digits;
  for (size_t rest = length; length >= 0x80 && rest != 0; rest >>= 8)
    digits.insert(digits.begin(), static_cast<char>(rest));
  const size_t first = digits.empty() ? length : 0x80 + digits.size();
  return std::string{static_cast<char>(tag), static_cast<char>(first)} + digits;
}

std::string WriteTime(absl::Time time) {
  const std::string text = absl::FormatTime("%E4Y%m%d%H%M%SZ", time, absl::UTCTimeZone());
  return text < "2050" ? Write(kUtcTime, text.substr(2)) : Write(kGeneralizedTime, text);
}

std::optional<std::string> ParseOid(std::string_view dotted) {
  const AsnObject object(OBJ_txt2obj(std::string(dotted).c_str(), /*no_name=*/1));
  if (!object) return std::nullopt;
  std::string content(AsText({OBJ_get0_data(object.get()), OBJ_length(object.get())}));
  if (OidText(content) != dotted) return std::nullopt;
  return content;
}

std::string OidText(std::string_view content) {
  const std::string element = Write(kOid, content);
  const uint8_t* cursor = AsBytes(element).data();
  const AsnObject object(d2i_ASN1_OBJECT(nullptr, &cursor, std::ssize(element)));
  std::array<char, 256> text{};
  if (object) OBJ_obj2txt(text.data(), text.size(), object.get(), /*no_name=*/1);
  return text.data();
}

}  // namespace rnsign::der
