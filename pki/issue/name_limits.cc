#include "pki/issue/name_limits.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "core/text.h"
#include "pki/issue/names.h"
#include "pki/x509/syntax.h"

namespace rnsign::issue {
namespace {

using x509::AltName;
using x509::Attribute;
using x509::DistinguishedName;

bool HasKind(const Draft& draft, uint8_t tag) {
  return std::ranges::count(draft.names, tag, &AltName::tag) > 0;
}

// What a lenient program could take for a host, an address or a URI, as in "Example.com.",
// "db*.example.com" or "example.com:443".
std::optional<AltName> LooseHost(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (absl::StrContains(text, "://") || absl::StartsWithIgnoreCase(text, "urn:"))
    return AltName{AltName::kUri, std::string(text)};
  if (const size_t colon = text.find(':');
      colon != text.npos && text.find_first_not_of("0123456789", colon + 1) == text.npos)
    text = text.substr(0, colon);
  absl::ConsumeSuffix(&text, ".");
  if (const auto address = x509::ParseIpAddress(text)) return AltName{AltName::kIp, *address};
  const auto belongs = [](char c) {
    return !absl::ascii_isascii(c) || absl::ascii_isalnum(c) || absl::StrContains(".-_*", c);
  };
  if (!absl::StrContains(text, '.') || !std::ranges::all_of(text, belongs)) return std::nullopt;
  return AltName{AltName::kDns, std::string(text)};
}

// Mailboxes in any attribute, as in "Ann <ann@example.com>", and hosts in those that hold them.
std::vector<AltName> NamesIn(const Attribute& attribute) {
  std::vector<AltName> names;
  if (attribute.oid == oid::kCommonName || attribute.oid == oid::kUnstructuredName ||
      attribute.oid == oid::kUnstructuredAddress) {
    if (auto host = LooseHost(attribute.text)) return {*std::move(host)};
  }
  for (const std::string_view word : absl::StrSplit(attribute.text, absl::ByAnyChar(" <>(),;\""))) {
    const size_t at = word.find('@');
    if (at != word.npos && at != 0 && at + 1 < word.size())
      names.push_back({AltName::kEmail, std::string(word)});
  }
  return names;
}

absl::Status CheckProfile(const Profile& profile, DistinguishedName subject, const Draft& draft,
                          const Findings& findings) {
  const auto allows = [&](const AltName& name) {
    return std::ranges::any_of(*profile.allowed_names,
                               [&](const AllowedName& each) { return each.Covers(name); });
  };
  const auto check = [&](const AltName& name, std::string_view where) {
    if (allows(name)) return absl::OkStatus();
    return Invalid("the profile does not allow the name ", name.Quoted(), where);
  };
  constexpr std::string_view kInSubject = " in its subject";
  for (const AltName& name : draft.names) RNSIGN_TRY(check(name, ""));

  std::erase_if(subject.attributes, [&](const Attribute& attribute) {
    return std::ranges::count(profile.fixed_subject, attribute.oid, &FixedAttribute::oid) > 0;
  });
  for (const AltName& name : HostsIn(subject, /*single_labels=*/false))
    RNSIGN_TRY(check(name, kInSubject));
  for (const Attribute& attribute : subject.attributes) {
    if (attribute.oid == oid::kEmailAddress)
      RNSIGN_TRY(check({AltName::kEmail, attribute.text}, kInSubject));
    for (const AltName& name : NamesIn(attribute)) {
      // A subject's "ann@example.com" may be a mailbox or a UPN.
      if (name.tag != AltName::kEmail || !allows(AltName::Upn(name.value)))
        RNSIGN_TRY(findings.Object(check(name, kInSubject)));
    }
  }
  const bool can_serve =
      draft.is_for_servers() || draft.usage.purposes.empty() || draft.usage.Has(oid::kAnyPurpose);
  if (!can_serve || HasKind(draft, AltName::kDns)) return absl::OkStatus();
  for (Attribute& attribute : subject.attributes)
    attribute.text =
        std::string(absl::StripSuffix(absl::StripAsciiWhitespace(attribute.text), "."));
  for (const AltName& name : HostsIn(subject, /*single_labels=*/true)) {
    RNSIGN_TRY(findings.Object(
        check(name, ": with no DNS name, clients take a server's common name for its host name")));
  }
  return absl::OkStatus();
}

absl::Status CheckChain(const ChainConstraints& constraints, const DistinguishedName& subject,
                        const Draft& draft, const Findings& findings) {
  const auto blame = [&](const AltName& name, const absl::Status& verdict) {
    if (verdict.ok()) return verdict;
    return Invalid("the CA's name constraints do not allow ", name.Quoted(), ": ",
                   verdict.message(), " (they are those of ", constraints.owner, ")");
  };
  const auto check = [&](const AltName& name) {
    const absl::Status status = blame(name, constraints.names.Check(name));
    return constraints.is_binding ? status : findings.Object(status);
  };
  for (const AltName& name : draft.names) {
    RNSIGN_TRY(check(name));
    RNSIGN_TRY(findings.Object(blame(name, constraints.names.CheckForClients(name))));
  }
  for (const AltName& name : ConstrainedInSubject(subject, draft)) {
    const absl::Status status = check(name);
    if (status.ok()) continue;
    if (name.tag != AltName::kDns) return Annotate(status, "its subject");
    return Annotate(status, "it has no DNS name, so verifiers take its common name for one");
  }
  for (const Attribute& attribute : subject.attributes) {
    // OpenSSL matches hosts to "w*.example.com", and yet does not hold it to constraints.
    if (attribute.oid == oid::kCommonName && !HasKind(draft, AltName::kDns)) {
      if (const auto host = LooseHost(attribute.text);
          host && host->tag == AltName::kDns && absl::StrContains(host->value, '*'))
        RNSIGN_TRY(findings.Object(blame(*host, constraints.names.Check(*host))));
    }
    if (attribute.oid != oid::kEmailAddress ||
        (attribute.string_type == der::kIa5String && absl::StrContains(attribute.text, '@')))
      continue;
    RNSIGN_TRY(
        findings.Object(blame({AltName::kEmail, attribute.text},
                              Invalid("in a subject it must be a mailbox in an IA5String"))));
  }
  if (constraints.is_of_root) return absl::OkStatus();  // Java does not apply those.
  for (const Attribute& attribute : subject.attributes) {
    if (attribute.oid != oid::kCommonName) continue;
    const std::optional<AltName> host = x509::HostToJava(attribute.text);
    if (!host || HasKind(draft, host->tag) || constraints.names.Check(*host).ok()) continue;
    findings.Warn("Java will reject it, as it takes the common name for ", host->Quoted(),
                  ", which the name constraints of ", constraints.owner, " do not allow");
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<AltName> ConstrainedInSubject(const DistinguishedName& subject, const Draft& draft) {
  std::vector<AltName> names;
  for (const Attribute& attribute : subject.attributes) {
    if (attribute.oid == oid::kEmailAddress) names.push_back({AltName::kEmail, attribute.text});
  }
  if (!HasKind(draft, AltName::kDns)) {
    for (const AltName& host : HostsIn(subject, /*single_labels=*/false)) {
      names.push_back(host);
      // It takes an IPv4 address for a host name too.
      if (host.tag == AltName::kIp && host.value.size() == 4)
        names.push_back({AltName::kDns, host.Text().substr(std::strlen("IP:"))});
    }
  }
  if (!subject.attributes.empty()) names.push_back({AltName::kDirectory, draft.subject});
  return names;
}

absl::Status CheckNameLimits(const Terms& terms, const DistinguishedName& subject,
                             const Draft& draft, const Findings& findings) {
  if (terms.profile.allowed_names)
    RNSIGN_TRY(CheckProfile(terms.profile, subject, draft, findings));
  for (const ChainConstraints& constraints : terms.authority.constraints)
    RNSIGN_TRY(CheckChain(constraints, subject, draft, findings));
  return absl::OkStatus();
}

}  // namespace rnsign::issue
