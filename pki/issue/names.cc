#include "pki/issue/names.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "pki/x509/syntax.h"

namespace rnsign::issue {
namespace {

using x509::AltName;

// No client looks for an address among the DNS names.
void MoveAddress(AltName& name, bool may_move, const Findings& findings) {
  if (name.tag != AltName::kDns) return;
  const std::string_view text = name.value;
  if (const auto address = x509::ParseIpAddress(text)) {
    findings.Warn("the address ", Quote(text), " is given as a DNS name",
                  may_move ? ", and is written as an IP address" : ", which no client matches");
    if (may_move) name = {AltName::kIp, *address};
  } else if (absl::StrContains(text, '.') && text.find_first_not_of("0123456789.") == text.npos) {
    findings.Warn("the DNS name ", Quote(text), " looks like an address, but is no valid one");
  }
}

void DropRepeats(std::vector<AltName>& names) {
  if (names.size() < 2) return;
  std::set<std::string> seen;
  std::vector<AltName> first;
  for (AltName& name : names) {
    if (seen.insert(name.Canonical()).second) first.push_back(std::move(name));
  }
  names = std::move(first);
}

// Whether a client that connects to `host` accepts `name`.
bool Matches(const AltName& name, const AltName& host) {
  if (name.tag != host.tag) return false;
  if (name.tag == AltName::kIp) return name.value == host.value;
  std::string_view ours = name.value, wanted = host.value;
  if (name.tag == AltName::kDns && ours.starts_with("*.")) {
    ours.remove_prefix(1);
    wanted.remove_prefix(std::min(wanted.find('.'), wanted.size()));
  }
  return absl::EqualsIgnoreCase(ours, wanted);
}

bool IsAmong(const std::vector<AltName>& names, const AltName& wanted) {
  return std::ranges::any_of(names, [&](const AltName& name) { return Matches(name, wanted); });
}

void WarnOfUnnamedHosts(const x509::DistinguishedName& subject, const std::vector<AltName>& names,
                        const Findings& findings) {
  const std::vector<AltName> hosts = HostsIn(subject, /*single_labels=*/false);
  // A service mesh names its servers by URI.
  const auto names_a_server = [](const AltName& name) {
    return name.tag == AltName::kDns || name.tag == AltName::kIp || name.tag == AltName::kUri;
  };
  if (names.empty() || (hosts.empty() && std::ranges::none_of(names, names_a_server)))
    return findings.Warn("it names no host, so TLS clients will not accept it from a server");
  for (const AltName& host : hosts) {
    if (IsAmong(names, host)) continue;
    const std::string text = host.Text();
    findings.Warn(
        "its common name ", Quote(text.substr(text.find(':') + 1)),
        " is not among its alternative names, so TLS clients will not accept it for that");
  }
}

void WarnOfUnnamedMailboxes(const x509::DistinguishedName& subject,
                            const std::vector<AltName>& names, const Findings& findings) {
  for (const x509::Attribute& attribute : subject.attributes) {
    if (attribute.oid != oid::kEmailAddress || IsAmong(names, {AltName::kEmail, attribute.text}))
      continue;
    findings.Warn("its subject's email address ", Quote(attribute.text),
                  " is not among its alternative names, where mail programs look for it and RFC "
                  "5280 requires it");
  }
}

void WarnOfBadSpiffeIds(const std::vector<AltName>& names, const Findings& findings) {
  constexpr std::string_view kScheme = "spiffe://";
  for (const AltName& name : names) {
    if (name.tag != AltName::kUri || !absl::StartsWithIgnoreCase(name.value, kScheme)) continue;
    if (std::ranges::count(names, AltName::kUri, &AltName::tag) > 1)
      return findings.Warn("it has a SPIFFE ID and another URI, which SPIFFE does not allow");
    for (const std::string_view segment :
         absl::StrSplit(std::string_view(name.value).substr(kScheme.size()), '/')) {
      if (!segment.empty() && segment != "." && segment != ".." &&
          x509::FirstOutside(segment, ".-_").empty())
        continue;
      return findings.Warn("SPIFFE does not allow the part ", Quote(segment), " in ",
                           name.Quoted());
    }
  }
}

bool IsReadByGo(const AltName& name) {
  return name.tag == AltName::kDns || name.tag == AltName::kIp || name.tag == AltName::kEmail ||
         name.tag == AltName::kUri;
}

}  // namespace

std::vector<AltName> HostsIn(const x509::DistinguishedName& subject, bool single_labels) {
  std::vector<AltName> hosts;
  for (const x509::Attribute& attribute : subject.attributes) {
    if (attribute.oid != oid::kCommonName) continue;
    const std::string& text = attribute.text;
    if (const auto address = x509::ParseIpAddress(text)) {
      hosts.push_back({AltName::kIp, *address});
    } else if (x509::IsHostName(text) && (single_labels || absl::StrContains(text, '.'))) {
      hosts.push_back({AltName::kDns, text});
    }
  }
  return hosts;
}

absl::Status SettleNames(const x509::DistinguishedName& subject, bool may_add, Draft& draft,
                         const Findings& findings) {
  const bool is_current = findings.rules == Rules::kCurrent;
  std::vector<AltName>& names = draft.names;
  if (names.empty() && may_add) names = HostsIn(subject, /*single_labels=*/draft.is_for_servers());
  for (AltName& name : names) MoveAddress(name, may_add && is_current, findings);
  if (is_current) DropRepeats(names);
  for (const AltName& name : names) {
    RNSIGN_TRY(name.Check());
    RNSIGN_TRY(findings.Object(name.CheckForClients()));
  }
  if (subject.attributes.empty()) {
    if (names.empty()) return Invalid("it has an empty subject and no alternative names");
    // The names are critical then.
    if (std::ranges::none_of(names, IsReadByGo)) {
      RNSIGN_TRY(findings.Object(Invalid(
          "it has an empty subject and no DNS, IP, email or URI name, so Go would reject it")));
    }
  }
  if (draft.is_for_servers()) WarnOfUnnamedHosts(subject, names, findings);
  WarnOfUnnamedMailboxes(subject, names, findings);
  WarnOfBadSpiffeIds(names, findings);
  return absl::OkStatus();
}

}  // namespace rnsign::issue
