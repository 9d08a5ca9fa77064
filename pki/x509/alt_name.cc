#include "pki/x509/alt_name.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <arpa/inet.h>
#include <openssl/asn1.h>
#include <openssl/err.h>

#include <algorithm>
#include <array>

#include "core/openssl.h"
#include "core/text.h"
#include "pki/x509/distinguished_name.h"
#include "pki/x509/oids.h"
#include "pki/x509/syntax.h"

namespace rnsign::x509 {
namespace {

constexpr int kMaxValueDepth = 8;

// Gives an otherName's type and its value.
std::pair<std::string_view, der::Element> ReadOther(std::string_view content, der::Fault& fault) {
  der::Reader fields(content, fault);
  const std::string_view type = fields.TakeOid();
  der::Reader inner = fields.Enter(der::Group(0));
  const der::Element value = inner.Take();
  inner.Within(value.whole).TakeAll(kMaxValueDepth);
  inner.RequireEnd();
  fields.RequireEnd();
  return {type, value};
}

// A mailbox or a URI that has the outline of one passes, and is left to `FindFaultForClients`.
absl::Status FindFault(const AltName& name) {
  const std::string_view value = name.value;
  const bool graphic = std::ranges::all_of(value, absl::ascii_isgraph);
  switch (name.tag) {
    case AltName::kDns:
      return CheckHostName(value);
    case AltName::kIp:
      if (value.size() == 4 || value.size() == 16) return absl::OkStatus();
      return Invalid("an IP address has 4 bytes or 16, and this has ", value.size());
    case AltName::kEmail: {
      const size_t at = value.find('@');
      const bool has_outline =
          graphic && at != 0 && at != value.npos && IsHostName(value.substr(at + 1));
      return has_outline ? absl::OkStatus() : CheckMailbox(value);
    }
    case AltName::kUri: {
      const size_t colon = value.find(':');
      if (colon != value.npos && colon + 1 == value.size()) return Invalid("it is only a scheme");
      const bool has_outline = graphic && colon != value.npos && absl::ascii_isalpha(value[0]) &&
                               FirstOutside(value.substr(0, colon), "+-.").empty() &&
                               !absl::StrContains(value, '\\');
      return has_outline ? absl::OkStatus() : CheckUri(value);
    }
    case AltName::kDirectory: {
      RNSIGN_ASSIGN(const auto directory, DistinguishedName::Read(value));
      return directory.attributes.empty() ? Invalid("it is empty") : absl::OkStatus();
    }
    case AltName::kRegisteredId:
      return der::OidText(value).empty() ? Invalid("it is no object identifier") : absl::OkStatus();
    case AltName::kOther: {
      der::Fault fault;
      ReadOther(value, fault);
      return fault ? Invalid(fault.Text()) : absl::OkStatus();
    }
    default:
      return Invalid("it is of a kind that is not supported, such as an X.400 address");
  }
}

absl::Status CheckUriName(std::string_view uri) {
  RNSIGN_TRY(CheckUri(uri));
  const std::optional<std::string_view> host = HostOfUri(uri);
  if (!host) return absl::OkStatus();
  const std::string scheme = absl::AsciiStrToLower(uri.substr(0, uri.find(':')));
  // As in file:///etc/hosts.
  if (uri.substr(scheme.size()).starts_with(":///") && !scheme.starts_with("http") &&
      scheme != "spiffe")
    return absl::OkStatus();
  if (host->starts_with('*')) return Invalid("its host name is a wildcard");
  if (!host->starts_with('[')) return CheckHostName(*host);
  if (ParseIpAddress(host->substr(1, host->size() - 2))) return absl::OkStatus();
  return Invalid("its brackets do not hold a plain IPv6 address");
}

absl::Status CheckOtherName(const AltName& name) {
  const std::string_view type = name.OtherType();
  if (type != oid::kSmtpUtf8Mailbox && type != oid::kUserPrincipalName) {
    der::Fault fault;
    const std::string_view value = ReadOther(name.value, fault).second.whole;
    const uint8_t* cursor = AsBytes(value).data();
    const Owned<ASN1_TYPE, ASN1_TYPE_free> read(d2i_ASN1_TYPE(nullptr, &cursor, std::ssize(value)));
    ERR_clear_error();
    return read ? absl::OkStatus() : Invalid("its value is not what its tag says");
  }
  const std::optional<std::string_view> text = name.OtherText(type);
  if (!text) return Invalid("its value is not a UTF8String");
  if (text->empty() || !IsPrintable(*text)) return Invalid("it is not printable text");
  if (type == oid::kUserPrincipalName) return absl::OkStatus();
  RNSIGN_TRY(CheckMailbox(*text, /*in_utf8=*/true));
  // RFC 9598, section 3.
  if (!IsAscii(text->substr(0, text->rfind('@')))) return absl::OkStatus();
  return Invalid("the part before its @ is ASCII, so it must be an ordinary email name");
}

absl::Status FindFaultForClients(const AltName& name) {
  constexpr std::string_view kMappedIpv4("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  if (name.tag == AltName::kEmail) return CheckMailbox(name.value);
  if (name.tag == AltName::kUri) return CheckUriName(name.value);
  // Go takes it for the IPv4 address, and yet does not hold it to IPv4 constraints.
  if (name.tag == AltName::kIp && name.value.starts_with(kMappedIpv4))
    return Invalid("it is an IPv4 address written as IPv6");
  return name.tag == AltName::kOther ? CheckOtherName(name) : absl::OkStatus();
}

absl::Status Blame(const AltName& name, const absl::Status& fault) {
  if (fault.ok()) return fault;
  return Invalid("the alternative name ", name.Quoted(), " is malformed: ", fault.message());
}

}  // namespace

AltName AltName::Upn(std::string_view text) {
  return {kOther, der::Write(der::kOid, oid::kUserPrincipalName) +
                      der::Write(der::Group(0), der::Write(der::kUtf8String, text))};
}

AltName AltName::HardwareModule(std::string_view type, std::string_view serial) {
  const std::string module =
      der::Sequence(der::Write(der::kOid, type), der::Write(der::kOctetString, serial));
  return {kOther,
          der::Write(der::kOid, oid::kHardwareModuleName) + der::Write(der::Group(0), module)};
}

absl::Status AltName::Check() const { return Blame(*this, FindFault(*this)); }

absl::Status AltName::CheckForClients() const { return Blame(*this, FindFaultForClients(*this)); }

std::string_view AltName::OtherType() const {
  der::Fault fault;
  return tag == kOther ? der::Reader(value, fault).TakeOid() : std::string_view();
}

std::optional<std::string_view> AltName::OtherText(std::string_view type) const {
  if (OtherType() != type) return std::nullopt;
  der::Fault fault;
  const der::Element text = ReadOther(value, fault).second;
  if (fault || text.tag != der::kUtf8String) return std::nullopt;
  return text.content;
}

std::optional<std::string> AltName::HardwareText() const {
  if (OtherType() != oid::kHardwareModuleName) return std::nullopt;
  der::Fault fault;
  der::Reader fields(ReadOther(value, fault).second.content, fault);
  const std::string type = der::OidText(fields.TakeOid());
  const std::string_view serial = fields.Take(der::kOctetString).content;
  if (fault) return std::nullopt;
  return type + ":" + (IsPrintable(serial) ? std::string(serial) : absl::BytesToHexString(serial));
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

std::string AltName::Quoted() const {
  if (const auto upn = OtherText(oid::kUserPrincipalName)) return Quote(absl::StrCat("UPN:", *upn));
  if (const auto mailbox = OtherText(oid::kSmtpUtf8Mailbox))
    return Quote(absl::StrCat("SmtpUTF8Mailbox:", *mailbox));
  return Quote(Text());
}

std::string AltName::Canonical() const {
  // Only a host is the same in any case.
  const size_t host = tag == kDns ? 0 : tag == kEmail ? value.rfind('@') + 1 : value.size();
  return der::Write(tag, value.substr(0, host), absl::AsciiStrToLower(value.substr(host)));
}

}  // namespace rnsign::x509
