#include "pki/issue/allowed_name.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "core/text.h"
#include "pki/x509/oids.h"
#include "pki/x509/syntax.h"

namespace rnsign::issue {
namespace {

using x509::AltName;

std::optional<std::string> ParseNetwork(std::string_view text) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('/', 1));
  const std::optional<std::string> address = x509::ParseIpAddress(parts.first);
  if (!address) return std::nullopt;
  size_t bits = 8 * address->size();
  if (absl::StrContains(text, '/') &&
      (!absl::SimpleAtoi(parts.second, &bits) || bits > 8 * address->size()))
    return std::nullopt;
  std::string mask(bits / 8, '\xff');
  mask.push_back(static_cast<char>(0xff00 >> bits % 8));
  mask.resize(address->size());
  return *address + mask;
}

bool IsUrn(std::string_view uri) { return absl::StartsWithIgnoreCase(uri, "urn:"); }

// Whether the URI means what it seems to: it has no part that could lead out of a prefix.
bool IsPlain(std::string_view uri) {
  if (uri.find_first_of("?#") != uri.npos) return false;
  for (const std::string_view escape : {"%2e", "%2f", "%5c", "%25"}) {
    if (absl::StrContainsIgnoreCase(uri, escape)) return false;
  }
  for (const std::string_view segment : absl::StrSplit(uri, '/')) {
    if (segment == "." || segment.starts_with("..")) return false;
  }
  return true;
}

bool IsUriPrefix(const std::string& text) {
  const AltName uri{AltName::kUri, text};
  return (IsUrn(text) || x509::HostOfUri(text)) && uri.Check().ok() && uri.CheckForClients().ok() &&
         IsPlain(text) && !absl::StrContains(text, '*');
}

// At a boundary between segments. A scheme, a host and a URN's namespace are the same in any case.
bool StartsWith(std::string_view uri, std::string_view prefix) {
  const char separator = IsUrn(prefix) ? ':' : '/';
  const size_t head = std::min(prefix.find(separator, prefix.find(':') + 3), prefix.size());
  if (!absl::StartsWithIgnoreCase(uri, prefix.substr(0, head)) || !IsPlain(uri)) return false;
  uri.remove_prefix(head);
  if (!absl::ConsumePrefix(&uri, prefix.substr(head))) return false;
  return prefix.ends_with(separator) ? !uri.empty() : uri.empty() || uri.starts_with(separator);
}

}  // namespace

absl::StatusOr<AllowedName> AllowedName::Parse(std::string_view text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  const std::string kind = absl::AsciiStrToLower(parts.first);
  const std::string& value = parts.second;
  const bool has_user = kind == "email" || kind == "upn";
  const std::string_view domain =
      absl::StripPrefix(std::string_view(value).substr(has_user ? value.find('@') + 1 : 0), ".");
  if (x509::IsHostName(domain) && !domain.starts_with('*')) {
    if (kind == "dns") return AllowedName(Kind::kSubtree, AltName::kDns, value);
    if (kind == "email") return AllowedName(Kind::kSubtree, AltName::kEmail, value);
    if (kind == "upn") return AllowedName(Kind::kUpn, AltName::kEmail, value);
    if (kind == "uri") return AllowedName(Kind::kSubtree, AltName::kUri, value);
  }
  if (const auto network = ParseNetwork(value); network && kind == "ip")
    return AllowedName(Kind::kSubtree, AltName::kIp, *network);
  if (kind == "uri" && IsUriPrefix(value))
    return AllowedName(Kind::kUriPrefix, AltName::kUri, value);
  return Invalid(Quote(text),
                 " is not like DNS:example.com, DNS:.example.com, IP:10.0.0.0/8, "
                 "email:example.com, UPN:example.com, URI:example.com, "
                 "URI:spiffe://example.com/ns/prod or URI:urn:example:device");
}

bool AllowedName::Covers(const AltName& name) const {
  if (kind_ == Kind::kUriPrefix)
    return name.tag == AltName::kUri && StartsWith(name.value, root_.value);
  const auto address =
      name.OtherText(kind_ == Kind::kUpn ? oid::kUserPrincipalName : oid::kSmtpUtf8Mailbox);
  if (!address) return kind_ == Kind::kSubtree && Contains(root_, name);
  // With a second @, programs differ on where the domain starts. Windows reads one before a
  // backslash.
  return std::ranges::count(*address, '@') == 1 && !address->starts_with('@') &&
         !absl::StrContains(*address, '\\') &&
         Contains(root_, {AltName::kEmail, std::string(*address)});
}

std::optional<x509::Subtree> AllowedName::AsSubtree() const {
  return kind_ == Kind::kSubtree ? std::optional(root_) : std::nullopt;
}

std::string AllowedName::Text() const {
  return kind_ == Kind::kUpn ? "UPN:" + root_.value : root_.Text();
}

}  // namespace rnsign::issue
