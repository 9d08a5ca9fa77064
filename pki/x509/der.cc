#include "pki/x509/der.h"

#include <absl/strings/ascii.h>
#include <openssl/objects.h>

#include <algorithm>
#include <array>

#include "core/bytes.h"
#include "core/openssl.h"

namespace rnsign::der {
namespace {

using AsnObject = Owned<ASN1_OBJECT, ASN1_OBJECT_free>;

// As in 20300131235959Z.
std::string Digits(absl::Time time) {
  const absl::CivilSecond civil = absl::ToCivilSecond(time, absl::UTCTimeZone());
  const int64_t date = civil.year() * 10'000 + civil.month() * int64_t{100} + civil.day();
  const int clock = civil.hour() * 10'000 + civil.minute() * 100 + civil.second();
  return absl::StrCat(absl::Dec(date, absl::kZeroPad8), absl::Dec(clock, absl::kZeroPad6), "Z");
}

}  // namespace

Element Reader::Take() {
  constexpr const char* kTooLong = "a value is longer than what holds it";
  const ByteView bytes = AsBytes(rest_);
  Require(bytes.size() >= 2, "a value is missing");
  if (fault_) return {};
  Require((bytes[0] & 0x1f) != 0x1f && bytes[0] != 0, "a value has an unknown tag");
  size_t header = 2;
  size_t length = bytes[1];
  if (length >= 0x80) {
    header += length - 0x80;
    Require(header > 2, "a length is left open, which BER allows and DER does not");
    Require(header <= 6 && header <= bytes.size(), kTooLong);
    if (fault_) return {};
    length = 0;
    for (const uint8_t digit : bytes.subspan(2, header - 2)) length = length << 8 | digit;
    Require(length >= 0x80 && bytes[2] != 0, "a length is not in its shortest form");
  }
  Require(length <= bytes.size() - header, kTooLong);
  if (fault_) return {};
  const std::string_view whole = rest_.substr(0, header + length);
  rest_.remove_prefix(whole.size());
  return {bytes[0], whole.substr(header), whole};
}

Element Reader::Take(uint8_t tag) {
  Require(empty() || At(tag), "a value has the wrong type");
  return Take();
}

std::string_view Reader::TakeOid() {
  const std::string_view content = Take(kOid).content;
  bool at_start = true;  // Of an arc, which has no leading zero and ends below 0x80.
  for (const uint8_t byte : content) {
    Require(!at_start || byte != 0x80, "an object identifier is not in its shortest form");
    at_start = byte < 0x80;
  }
  Require(!content.empty() && at_start, "an object identifier is cut short");
  return content;
}

std::string_view Reader::TakeNatural() {
  const ByteView content = AsBytes(Take(kInteger).content);
  Require(!content.empty() && content[0] < 0x80, "a number is empty or negative");
  if (fault_) return {};
  if (content[0] != 0) return AsText(content);
  Require(content.size() == 1 || content[1] >= 0x80, "a number is not in its shortest form");
  return AsText(content.subspan(1));
}

std::string_view Reader::TakeBits() {
  const std::string_view content = Take(kBitString).content;
  Require(content.starts_with('\0'), "a bit string does not hold whole bytes");
  return fault_ ? std::string_view() : content.substr(1);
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
              absl::ParseTime("%E4Y%m%d%H%M%SZ", text, &time, nullptr),
          "a time is not in UTC to the second");
  return time;
}

void Reader::TakeAll(int depth) {
  while (!empty()) {
    Require(depth > 0, "values are nested too deeply");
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

std::string NaturalContent(std::string_view number) {
  number.remove_prefix(std::min(number.find_first_not_of('\0'), number.size()));
  const bool needs_zero = number.empty() || AsBytes(number)[0] >= 0x80;
  return std::string(size_t{needs_zero}, '\0').append(number);
}

std::string WriteGeneralizedTime(absl::Time time) { return Write(kGeneralizedTime, Digits(time)); }

std::string WriteTime(absl::Time time) {
  const std::string text = Digits(time);
  const bool is_short = text >= "1950" && text < "2050";
  return is_short ? Write(kUtcTime, text.substr(2)) : Write(kGeneralizedTime, text);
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

std::string DescribeOid(std::string_view content) {
  std::string dotted = OidText(content);
  const int known = OBJ_txt2nid(dotted.c_str());
  return known == NID_undef ? dotted : absl::StrCat(dotted, " (", OBJ_nid2sn(known), ")");
}

bool HasLargeArc(std::string_view oid) {
  uint64_t arc = 0;
  for (const uint8_t digit : oid) {
    arc = arc << 7 | (digit & 0x7f);
    if (arc >> 31 != 0) return true;
    if (digit < 0x80) arc = 0;
  }
  return false;
}

}  // namespace rnsign::der
