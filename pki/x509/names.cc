#include "pki/x509/names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "pki/x509/oids.h"

namespace rnsign::x509 {
namespace {

constexpr int kMaxValueDepth = 8;

bool IsMadeOf(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(
      text, [&](char c) { return absl::ascii_isalnum(c) || absl::StrContains(punctuation, c); });
}

// What is not in that encoding becomes a zero byte, which is no text.
std::string ToUtf8(const char* encoding, std::string_view content) {
  std::vector<uint8_t> text(2 * content.size() + 1);
  MutableByteView room = text;
  const bool broken = Transcode(encoding, content, "UTF-8", room) != 0;
  return std::string(AsText(text).substr(0, text.size() - room.size() + size_t{broken}));
}

absl::StatusOr<std::string> ReadValue(const der::Element& value) {
  const std::string_view content = value.content;
  const auto made_of = [&](bool valid, std::string_view type) -> absl::StatusOr<std::string> {
    if (valid) return std::string(content);
    return Invalid(Quote(content), " has a character that ", type,
                   " cannot hold; use a UTF8String");
  };
  switch (value.tag) {
    case der::kUtf8String:
      return std::string(content);
    case der::kPrintableString:
      return made_of(IsMadeOf(content, " '()+,-./:=?"), "a PrintableString");
    case der::kNumericString:
      return made_of(content.find_first_not_of(" 0123456789") == content.npos, "a NumericString");
    case der::kIa5String:
      return made_of(std::ranges::all_of(content, absl::ascii_isascii), "an IA5String");
    case der::kTeletexString:  // In practice it holds Latin-1.
      return ToUtf8("ISO-8859-1", content);
    case der::kBmpString:
      return ToUtf8("UCS-2BE", content);
    case der::kUniversalString:
      return ToUtf8("UTF-32BE", content);
    case der::kBitString:  // A unique identifier.
      if (content.starts_with('\0')) return "#" + absl::BytesToHexString(value.whole);
      [[fallthrough]];
    default:
      return Invalid("an attribute's value is not a string");
  }
}

absl::Status CheckAttribute(const Attribute& attribute) {
  const std::string& text = attribute.text;
  if (text.empty()) return Invalid("an attribute is empty");
  if (!IsPrintable(text)) return Invalid(Quote(text), " is not printable text");
  const auto length = std::ranges::count_if(text, [](uint8_t c) { return (c & 0xc0) != 0x80; });
  if (attribute.oid == oid::kCountry && length != 2)
    return Invalid("the country ", Quote(text), " is not a two-letter code");
  if (attribute.oid == oid::kCommonName && length > 64)
    return Invalid("the common name ", Quote(text), " is longer than 64 characters");
  return absl::OkStatus();
}

std::string ShortName(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kNames = {{
      {oid::kCommonName, "CN"},
      {oid::kCountry, "C"},
      {oid::kEmailAddress, "emailAddress"},
      {oid::kOf<2, 5, 4, 5>, "serialNumber"},
      {oid::kOf<2, 5, 4, 7>, "L"},
      {oid::kOf<2, 5, 4, 8>, "ST"},
      {oid::kOf<2, 5, 4, 10>, "O"},
      {oid::kOf<2, 5, 4, 11>, "OU"},
      {oid::kOf<0, 9, 2342, 19200300, 100, 1, 25>, "DC"},
  }};
  for (const auto& [known, name] : kNames) {
    if (known == type) return std::string(name);
  }
  return der::OidText(type);
}

bool IsWellFormed(const AltName& name) {
  const std::string_view value = name.value;
  const bool graphic = std::ranges::all_of(value, absl::ascii_isgraph);
  bool sound = true;
  der::Reader reader(value, sound);
  switch (name.tag) {
    case AltName::kDns:
      return IsHostName(value);
    case AltName::kIp:
      return value.size() == 4 || value.size() == 16;
    case AltName::kEmail: {
      const size_t at = value.find('@');
      return graphic && at != 0 && at != value.npos && IsHostName(value.substr(at + 1));
    }
    case AltName::kUri: {
      const size_t colon = value.find(':');
      return graphic && colon != value.npos && colon + 1 < value.size() &&
             absl::ascii_isalpha(value[0]) && IsMadeOf(value.substr(0, colon), "+-.") &&
             !absl::StrContains(value, '\\');
    }
    case AltName::kDirectory: {
      const auto directory = DistinguishedName::Read(value);
      return directory.ok() && !directory->attributes.empty();
    }
    case AltName::kRegisteredId:
      return !der::OidText(value).empty();
    case AltName::kOther: {
      reader.TakeOid();
      der::Reader inner = reader.Enter(der::Group(0));
      inner.Within(inner.Take().whole).TakeAll(kMaxValueDepth);
      return sound && inner.empty() && reader.empty();
    }
    default:
      return false;
  }
}

}  // namespace

absl::StatusOr<DistinguishedName> DistinguishedName::Read(std::string_view der) {
  DistinguishedName name;
  bool sound = true;
  der::Reader outer(der, sound);
  der::Reader rdns = outer.Enter(der::kSequence);
  outer.RequireEnd();
  for (size_t rdn = 0; !rdns.empty(); ++rdn) {
    der::Reader set = rdns.Enter(der::kSet);
    set.Require(!set.empty());
    for (std::string_view previous; !set.empty();) {
      const der::Element element = set.Take(der::kSequence);
      set.Require(std::exchange(previous, element.whole) < element.whole);
      der::Reader pair = set.Within(element.content);
      const std::string_view type = pair.TakeOid();
      const der::Element value = pair.Take();
      pair.RequireEnd();
      if (!sound) break;
      RNSIGN_ASSIGN(std::string text, ReadValue(value));
      RNSIGN_TRY(
          CheckAttribute(name.attributes.emplace_back(Attribute{type, std::move(text), rdn})));
    }
  }
  if (!sound) return Invalid("it is not well-formed DER");
  return name;
}

std::string DistinguishedName::Text() const {
  std::string text;
  for (size_t i = 0; i < attributes.size(); ++i) {
    if (i > 0) text += attributes[i].rdn == attributes[i - 1].rdn ? " + " : ", ";
    absl::StrAppend(&text, ShortName(attributes[i].oid), "=");
    for (const char c : attributes[i].text) {
      if (c == ',' || c == '+' || c == '\\') text.push_back('\\');
      text.push_back(c);
    }
  }
  return text;
}

absl::Status AltName::Check() const {
  if (IsWellFormed(*this)) return absl::OkStatus();
  return Invalid("the alternative name ", Quote(Text()), " is malformed or of an unsupported kind");
}

std::string AltName::Text() const {
  if (tag == kDns) return "DNS:" + value;
  if (tag == kEmail) return "email:" + value;
  if (tag == kUri) return "URI:" + value;
  if (tag == kRegisteredId) return "RID:" + der::OidText(value);
  if (tag == kIp && (value.size() == 4 || value.size() == 16)) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    inet_ntop(value.size() == 4 ? AF_INET : AF_INET6, value.data(), text.data(), text.size());
    return absl::StrCat("IP:", text.data());
  }
  if (tag == kIp && (value.size() == 8 || value.size() == 32)) {  // A subtree, with its mask.
    const size_t half = value.size() / 2;
    return AltName{kIp, value.substr(0, half)}.Text() + "/" +
           AltName{kIp, value.substr(half)}.Text().substr(3);
  }
  if (tag == kDirectory) {
    if (const auto name = DistinguishedName::Read(value); name.ok())
      return "dirName:" + name->Text();
  }
  return "other:" + absl::BytesToHexString(der::Write(tag, value));
}

bool IsHostName(std::string_view text) {
  if (text.size() > 253) return false;
  absl::ConsumePrefix(&text, "*.");
  return std::ranges::all_of(
      std::vector<std::string_view>(absl::StrSplit(text, '.')), [](std::string_view label) {
        return !label.empty() && label.size() <= 63 && IsMadeOf(label, "-_") &&
               !label.starts_with('-') && !label.ends_with('-');
      });
}

std::optional<std::string> ParseIpAddress(std::string_view text) {
  const bool v6 = absl::StrContains(text, ':');
  std::string bytes(v6 ? 16 : 4, '\0');
  if (!IsMadeOf(text, ".:") ||
      inet_pton(v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes.data()) != 1) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace rnsign::x509
