#include "pki/x509/distinguished_name.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <openssl/x509.h>

#include <algorithm>
#include <array>

#include "core/keys/certificate_chain.h"
#include "core/openssl.h"
#include "core/text.h"
#include "pki/x509/oids.h"
#include "pki/x509/syntax.h"

namespace rnsign::x509 {
namespace {

struct AttributeType {
  std::string_view oid, name;
  size_t most_characters;
  uint8_t only_string_type = 0;
};

// RFC 5280, appendix A.1.
constexpr std::array<AttributeType, 9> kTypes = {{
    {oid::kCommonName, "CN", 64},
    {oid::kCountry, "C", 2, der::kPrintableString},
    {oid::kEmailAddress, "emailAddress", 255, der::kIa5String},
    {oid::kSerialNumber, "serialNumber", 64, der::kPrintableString},
    {oid::kOf<2, 5, 4, 7>, "L", 128},
    {oid::kOf<2, 5, 4, 8>, "ST", 128},
    {oid::kOf<2, 5, 4, 10>, "O", 64},
    {oid::kOf<2, 5, 4, 11>, "OU", 64},
    {oid::kDomainComponent, "DC", 63, der::kIa5String},
}};

size_t CountCharacters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](uint8_t c) { return (c & 0xc0) != 0x80; });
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
      return made_of(FirstOutside(content, " '()+,-./:=?").empty(), "a PrintableString");
    case der::kNumericString:
      return made_of(content.find_first_not_of(" 0123456789") == content.npos, "a NumericString");
    case der::kIa5String:
      return made_of(IsAscii(content), "an IA5String");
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
      return Invalid("its value is not a string");
  }
}

absl::Status ReadText(const der::Element& value, Attribute& attribute) {
  RNSIGN_ASSIGN(attribute.text, ReadValue(value));
  const std::string& text = attribute.text;
  if (text.empty()) return Invalid("it is empty");
  if (!IsPrintable(text)) return Invalid(Quote(text), " is not printable text");
  if (attribute.oid == oid::kCountry && CountCharacters(text) != 2)
    return Invalid("the country ", Quote(text), " is not a two-letter code");
  if (attribute.oid == oid::kCommonName && CountCharacters(text) > 64)
    return Invalid("the common name ", Quote(text), " is longer than 64 characters");
  return absl::OkStatus();
}

// U+FDD0 to U+FDEF, U+FFFE and U+FFFF.
bool HasNoncharacter(std::string_view utf8) {
  for (size_t at = 0; (at = utf8.find('\xef', at)) != utf8.npos; ++at) {
    const std::string_view rest = utf8.substr(at + 1, 2);
    if ((rest >= "\xb7\x90" && rest <= "\xb7\xaf") || rest >= "\xbf\xbe") return true;
  }
  return false;
}

std::vector<std::vector<std::string>> Canonical(const DistinguishedName& name) {
  std::vector<std::vector<std::string>> rdns;
  for (const Attribute& attribute : name.attributes) {
    std::string text = absl::AsciiStrToLower(attribute.text);
    absl::RemoveExtraAsciiWhitespace(&text);
    rdns.resize(attribute.rdn + 1);
    rdns.back().push_back(der::Write(der::kOid, attribute.oid) + text);
  }
  for (auto& rdn : rdns) std::ranges::sort(rdn);
  return rdns;
}

Owned<X509_NAME, X509_NAME_free> ToOpenSslName(std::string_view der) {
  return DecodeWith<X509_NAME, X509_NAME_free>(d2i_X509_NAME, der);
}

std::string PrintName(std::string_view der) {
  const auto name = ToOpenSslName(der);
  if (!name) return std::string(der);
  return WrittenBy<std::string>([&](BIO* out) {
    X509_NAME_print_ex(out, name.get(), 0, XN_FLAG_SEP_CPLUS_SPC | ASN1_STRFLGS_UTF8_CONVERT);
  });
}

}  // namespace

std::string Attribute::TypeName() const {
  const auto* type = std::ranges::find(kTypes, oid, &AttributeType::oid);
  return type != kTypes.end() ? std::string(type->name) : der::OidText(oid);
}

absl::StatusOr<DistinguishedName> DistinguishedName::Read(std::string_view der) {
  DistinguishedName name;
  der::Fault fault;
  der::Reader outer(der, fault);
  der::Reader rdns = outer.Enter(der::kSequence);
  outer.RequireEnd();
  for (size_t rdn = 0; !rdns.empty(); ++rdn) {
    der::Reader set = rdns.Enter(der::kSet);
    set.Require(!set.empty(), "one of its parts has no attribute");
    for (std::string_view previous; !set.empty();) {
      const der::Element element = set.Take(der::kSequence);
      set.Require(previous != element.whole, "one of its parts has the same attribute twice");
      set.Require(std::exchange(previous, element.whole) < element.whole,
                  "the attributes that are joined with + are not in sorted order");
      der::Reader pair = set.Within(element.content);
      const std::string_view type = pair.TakeOid();
      const der::Element value = pair.Take();
      pair.RequireEnd();
      if (fault) break;
      Attribute& attribute =
          name.attributes.emplace_back(Attribute{type, value.tag, "", rdn, element.whole});
      if (const absl::Status status = ReadText(value, attribute); !status.ok())
        return Annotate(status, attribute.TypeName());
    }
  }
  if (fault) return Invalid("it is not well-formed DER: ", fault.Text());
  return name;
}

absl::Status DistinguishedName::CheckForClients() const {
  for (const Attribute& attribute : attributes) {
    const auto unreadable = [&](std::string_view what) {
      return Invalid(attribute.TypeName(), ": it has ", what, ", which Go cannot read");
    };
    if (attribute.string_type == der::kUniversalString) return unreadable("a UniversalString");
    if (attribute.string_type == der::kBitString) return unreadable("a BIT STRING");
    if (attribute.string_type == der::kBmpString && HasNoncharacter(attribute.text))
      return unreadable("a Unicode noncharacter");
    if (der::HasLargeArc(attribute.oid)) return unreadable("a type with an arc of over 31 bits");
  }
  return absl::OkStatus();
}

absl::Status DistinguishedName::CheckForLinters() const {
  for (const Attribute& attribute : attributes) {
    const auto* type = std::ranges::find(kTypes, attribute.oid, &AttributeType::oid);
    if (type == kTypes.end()) continue;
    if (CountCharacters(attribute.text) > type->most_characters)
      return Invalid(type->name, " is longer than ", type->most_characters, " characters");
    if (type->only_string_type == der::kIa5String && attribute.string_type != der::kIa5String)
      return Invalid(type->name, " is not an IA5String");
    if (type->only_string_type != 0 && attribute.string_type != type->only_string_type)
      return Invalid(type->name, " is not a PrintableString");
  }
  return absl::OkStatus();
}

std::string DistinguishedName::Text() const {
  std::string text;
  for (size_t i = 0; i < attributes.size(); ++i) {
    if (i > 0) text += attributes[i].rdn == attributes[i - 1].rdn ? " + " : ", ";
    absl::StrAppend(&text, attributes[i].TypeName(), "=");
    for (const char c : attributes[i].text) {
      if (c == ',' || c == '+' || c == '\\') text.push_back('\\');
      text.push_back(c);
    }
  }
  return text;
}

bool DistinguishedName::StartsWith(const DistinguishedName& root) const {
  const auto start = Canonical(root);
  return std::ranges::mismatch(start, Canonical(*this)).in1 == start.end();
}

std::optional<std::string> ParseAttributeType(std::string_view name) {
  name = absl::StripAsciiWhitespace(name);
  const absl::Cleanup forget_errors = ERR_clear_error;
  const Owned<ASN1_OBJECT, ASN1_OBJECT_free> type(
      OBJ_txt2obj(std::string(name).c_str(), /*no_name=*/0));
  if (!type) return std::nullopt;
  return std::string(AsText({OBJ_get0_data(type.get()), OBJ_length(type.get())}));
}

absl::StatusOr<std::string> WriteRelativeName(std::string_view type, std::string_view text) {
  const std::string id = der::Write(der::kOid, type);
  const auto object = DecodeWith<ASN1_OBJECT, ASN1_OBJECT_free>(d2i_ASN1_OBJECT, id);
  // OpenSSL knows which type of string each attribute takes, and how long it may be.
  const Owned<ASN1_STRING, ASN1_STRING_free> value(
      ASN1_STRING_set_by_NID(nullptr, AsBytes(text).data(), static_cast<int>(text.size()),
                             MBSTRING_UTF8, OBJ_obj2nid(object.get())));
  if (!value) {
    ERR_clear_error();
    return Invalid(Quote(text), " has a length or a character that the attribute ",
                   Attribute{.oid = type}.TypeName(), " cannot have");
  }
  const ByteView content(ASN1_STRING_get0_data(value.get()), ASN1_STRING_length(value.get()));
  std::string rdn = der::Write(
      der::kSet, der::Sequence(id, der::Write(ASN1_STRING_type(value.get()), AsText(content))));
  const std::string name = der::Sequence(rdn);
  RNSIGN_ASSIGN(const DistinguishedName read, DistinguishedName::Read(name));
  RNSIGN_TRY(read.CheckForClients());
  return rdn;
}

bool IsSameName(std::string_view der, std::string_view other_der) {
  if (der == other_der) return true;
  const auto name = ToOpenSslName(der), other = ToOpenSslName(other_der);
  return name && other && X509_NAME_cmp(name.get(), other.get()) == 0;
}

uint32_t HashOfName(std::string_view der) {
  const auto name = ToOpenSslName(der);
  if (!name) return 0;
  int is_hashed = 0;
  const uint32_t hash = X509_NAME_hash_ex(name.get(), nullptr, nullptr, &is_hashed);
  RNSIGN_CHECK(is_hashed == 1);
  return hash;
}

std::string NameText(std::string_view der) {
  const absl::StatusOr<DistinguishedName> name = DistinguishedName::Read(der);
  return name.ok() ? name->Text() : PrintName(der);
}

std::string QuoteName(std::string_view der) { return Quote(PrintName(der)); }

}  // namespace rnsign::x509
