#include "pki/x509/subtree.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "core/text.h"

namespace rnsign::x509 {
namespace {

// That host or, after a leading dot, any host below it.
bool HostMatches(std::string_view pattern, std::string_view host) {
  return pattern.starts_with('.') ? absl::EndsWithIgnoreCase(host, pattern)
                                  : pattern.empty() || absl::EqualsIgnoreCase(host, pattern);
}

bool DomainContains(std::string_view domain, std::string_view host) {
  return HostMatches(domain, host) || HostMatches(absl::StrCat(".", domain), host);
}

// Empty unless the URI has a plain host name.
std::string_view HostOfUri(std::string_view uri) {
  uri.remove_prefix(uri.find(':') + 1);
  if (!absl::ConsumePrefix(&uri, "//")) return {};
  uri = uri.substr(0, uri.find_first_of("/?#"));
  uri.remove_prefix(uri.rfind('@') + 1);
  uri = uri.substr(0, uri.find(':'));
  return IsHostName(uri) && !uri.starts_with('*') && !ParseIpAddress(uri) ? uri
                                                                          : std::string_view();
}

bool MailboxMatches(std::string_view pattern, std::string_view mailbox) {
  const size_t host = mailbox.rfind('@') + 1;
  const size_t pattern_host = pattern.rfind('@') + 1;
  return (pattern_host <= 1 || pattern.substr(0, pattern_host) == mailbox.substr(0, host)) &&
         HostMatches(pattern.substr(pattern_host), mailbox.substr(host));
}

bool NetworkContains(std::string_view network, std::string_view address) {
  if (network.size() != 2 * address.size()) return false;
  for (size_t i = 0; i < address.size(); ++i) {
    if (((network[i] ^ address[i]) & network[address.size() + i]) != 0) return false;
  }
  return true;
}

// Each relative name in a form that ignores string types, ASCII case and runs of spaces.
std::vector<std::vector<std::string>> Canonical(std::string_view der) {
  std::vector<std::vector<std::string>> rdns;
  DistinguishedName name = DistinguishedName::Read(der).value_or(DistinguishedName());
  for (auto& [type, text, rdn] : name.attributes) {
    absl::RemoveExtraAsciiWhitespace(&text);
    rdns.resize(rdn + 1);
    rdns.back().push_back(der::Write(der::kOid, type) + absl::AsciiStrToLower(text));
  }
  for (auto& rdn : rdns) std::ranges::sort(rdn);
  return rdns;
}

bool CanJudge(const AltName& name) {
  if (name.tag == AltName::kUri) return !HostOfUri(name.value).empty();
  return name.tag != AltName::kOther && name.tag != AltName::kRegisteredId;
}

// "*.example.com" also stands for an excluded "secret.example.com".
bool WildcardReaches(const Subtree& subtree, const AltName& name) {
  if (name.tag != AltName::kDns || !name.value.starts_with("*.")) return false;
  const size_t dot = subtree.value.find('.');
  return dot != std::string::npos &&
         absl::EqualsIgnoreCase(subtree.value.substr(dot), name.value.substr(1));
}

std::optional<std::string> ParseNetwork(std::string_view text) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('/', 1));
  const std::optional<std::string> address = ParseIpAddress(parts.first);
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

}  // namespace

absl::StatusOr<Subtree> ParseSubtree(std::string_view text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  const std::string kind = absl::AsciiStrToLower(parts.first);
  const std::string& value = parts.second;
  const std::string_view domain = absl::StripPrefix(
      std::string_view(value).substr(kind == "email" ? value.find('@') + 1 : 0), ".");
  if (IsHostName(domain) && !domain.starts_with('*')) {
    if (kind == "dns") return Subtree{AltName::kDns, value};
    if (kind == "email") return Subtree{AltName::kEmail, value};
    if (kind == "uri") return Subtree{AltName::kUri, value};
  }
  if (const auto network = ParseNetwork(value); network && kind == "ip")
    return Subtree{AltName::kIp, *network};
  return Invalid(Quote(text),
                 " is not like DNS:example.com, DNS:.example.com, IP:10.0.0.0/8, "
                 "email:example.com or URI:example.com");
}

bool Contains(const Subtree& subtree, const AltName& name) {
  if (subtree.tag != name.tag || !CanJudge(name)) return false;
  if (name.tag == AltName::kDns) return DomainContains(subtree.value, name.value);
  if (name.tag == AltName::kEmail) return MailboxMatches(subtree.value, name.value);
  if (name.tag == AltName::kUri) return HostMatches(subtree.value, HostOfUri(name.value));
  if (name.tag == AltName::kIp) return NetworkContains(subtree.value, name.value);
  const auto root = Canonical(subtree.value);
  return std::ranges::mismatch(root, Canonical(name.value)).in1 == root.end();
}

absl::StatusOr<NameConstraints> NameConstraints::Read(std::string_view der) {
  NameConstraints constraints;
  bool sound = true;
  der::Reader fields = der::Reader(der, sound).Enter(der::kSequence);
  for (const int number : {0, 1}) {
    for (der::Reader subtrees = fields.EnterIf(der::Group(number)); !subtrees.empty();) {
      der::Reader subtree = subtrees.Enter(der::kSequence);
      const der::Element base = subtree.Take();
      subtree.RequireEnd();  // RFC 5280 forbids a minimum and a maximum.
      subtree.Require(base.tag != AltName::kDirectory ||
                      DistinguishedName::Read(base.content).ok());
      (number == 0 ? constraints.permitted : constraints.excluded)
          .push_back({base.tag, std::string(base.content)});
    }
  }
  fields.RequireEnd();
  if (!sound) return Invalid("its name constraints are malformed");
  return constraints;
}

bool NameConstraints::Allows(const AltName& name) const {
  const auto is_its_kind = [&](const Subtree& subtree) { return subtree.tag == name.tag; };
  const auto permits = [&](const Subtree& subtree) { return Contains(subtree, name); };
  const auto excludes = [&](const Subtree& subtree) {
    return is_its_kind(subtree) &&
           (!CanJudge(name) || Contains(subtree, name) || WildcardReaches(subtree, name));
  };
  return std::ranges::none_of(excluded, excludes) &&
         (std::ranges::none_of(permitted, is_its_kind) || std::ranges::any_of(permitted, permits));
}

}  // namespace rnsign::x509
