#include "pki/x509/name_constraints.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "pki/x509/distinguished_name.h"
#include "pki/x509/oids.h"
#include "pki/x509/syntax.h"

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

// That of a mailbox or a URI. Empty unless it is a plain host name.
std::string_view HostOf(const AltName& name) {
  const std::string_view value = name.value;
  if (name.tag == AltName::kEmail) return value.substr(value.rfind('@') + 1);
  const std::string_view host = HostOfUri(value).value_or("");
  return IsHostName(host) && !host.starts_with('*') && !ParseIpAddress(host) ? host : "";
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

bool CanJudge(const AltName& name) {
  if (name.tag == AltName::kUri) return !HostOf(name).empty();
  return name.tag != AltName::kOther && name.tag != AltName::kRegisteredId;
}

// "*.example.com" also stands for an excluded "secret.example.com".
bool WildcardReaches(const Subtree& subtree, const AltName& name) {
  if (name.tag != AltName::kDns || !name.value.starts_with("*.")) return false;
  const size_t dot = subtree.value.find('.');
  return dot != std::string::npos &&
         absl::EqualsIgnoreCase(subtree.value.substr(dot), name.value.substr(1));
}

auto OfKind(const AltName& name) {
  return [&name](const Subtree& subtree) {
    return subtree.tag == name.tag && subtree.OtherType() == name.OtherType();
  };
}

bool Limits(const NameConstraints& constraints, const AltName& name) {
  return std::ranges::any_of(constraints.permitted, OfKind(name)) ||
         std::ranges::any_of(constraints.excluded, OfKind(name));
}

// Ones, and then zeros.
bool IsMask(std::string_view mask) {
  const std::string_view rest = mask.substr(std::min(mask.find_first_not_of('\xff'), mask.size()));
  const auto zeros = static_cast<uint8_t>(rest.empty() ? 0 : ~rest[0]);
  return (zeros & (zeros + 1)) == 0 && rest.find_first_not_of('\0', 1) == rest.npos;
}

bool GoCanRead(const Subtree& subtree) {
  const std::string_view value = subtree.value;
  if (subtree.tag == AltName::kIp)
    return (value.size() == 8 || value.size() == 32) && IsMask(value.substr(value.size() / 2));
  if (subtree.tag == AltName::kEmail && absl::StrContains(value, '@'))
    return CheckMailbox(value).ok();
  if (subtree.tag == AltName::kUri && ParseIpAddress(value)) return false;
  return std::ranges::all_of(value, absl::ascii_isgraph) && !value.ends_with('.') &&
         !absl::StrContains(value, "..");
}

absl::Status CheckUtf8Mailbox(const NameConstraints& constraints, const AltName& mailbox) {
  if (!Limits(constraints, mailbox)) return absl::OkStatus();
  // OpenSSL compares such a host in Unicode, and RFC 9598 in Punycode.
  if (!IsAscii(HostOf(mailbox)) || absl::StrContainsIgnoreCase(HostOf(mailbox), "xn--"))
    return Invalid("verifiers differ on how to compare its international host name");
  RNSIGN_TRY(constraints.Check(mailbox));
  const auto names_its_host = [&](const Subtree& subtree) {
    return Contains(subtree, mailbox) && !subtree.value.starts_with('.');
  };
  if (std::ranges::none_of(constraints.permitted, OfKind(mailbox)) ||
      std::ranges::any_of(constraints.permitted, names_its_host))
    return absl::OkStatus();
  return Invalid("OpenSSL does not match a mailbox in UTF-8 to a domain with a leading dot");
}

}  // namespace

bool Contains(const Subtree& subtree, const AltName& name) {
  if (subtree.tag != name.tag || !CanJudge(name)) return false;
  if (name.tag == AltName::kDns) return DomainContains(subtree.value, name.value);
  if (name.tag == AltName::kEmail) return MailboxMatches(subtree.value, name.value);
  if (name.tag == AltName::kUri) return HostMatches(subtree.value, HostOf(name));
  if (name.tag == AltName::kIp) return NetworkContains(subtree.value, name.value);
  const auto root = DistinguishedName::Read(subtree.value);
  const auto directory = DistinguishedName::Read(name.value);
  return root.ok() && directory.ok() && directory->StartsWith(*root);
}

std::optional<AltName> HostToJava(std::string_view common_name) {
  if (const auto address = ParseIpAddress(common_name)) return AltName{AltName::kIp, *address};
  if (!IsHostName(common_name) || !FirstOutside(common_name, ".-").empty()) return std::nullopt;
  // It sees a short form of an IPv4 address in a plain number, and then cannot parse that.
  if (uint32_t number = 0; common_name.size() <= 15 && absl::SimpleAtoi(common_name, &number))
    return std::nullopt;
  return AltName{AltName::kDns, std::string(common_name)};
}

absl::StatusOr<NameConstraints> NameConstraints::Read(std::string_view der) {
  NameConstraints constraints;
  der::Fault fault;
  der::Reader fields = der::Reader(der, fault).Enter(der::kSequence);
  for (const int number : {0, 1}) {
    for (der::Reader subtrees = fields.EnterIf(der::Group(number)); !subtrees.empty();) {
      der::Reader subtree = subtrees.Enter(der::kSequence);
      const der::Element base = subtree.Take();
      subtree.Require(subtree.empty(), "one has a minimum or a maximum, which RFC 5280 forbids");
      if (base.tag == AltName::kDirectory) {
        RNSIGN_TRY(Annotate(DistinguishedName::Read(base.content).status(),
                            "a directory name in its name constraints is malformed"));
      }
      (number == 0 ? constraints.permitted : constraints.excluded)
          .push_back({base.tag, std::string(base.content)});
    }
  }
  fields.RequireEnd();
  if (fault) return Invalid("its name constraints are malformed: ", fault.Text());
  return constraints;
}

std::string NameConstraints::Der() const {
  const auto write = [](int number, const std::vector<Subtree>& subtrees) {
    std::string items;
    for (const Subtree& subtree : subtrees)
      items += der::Sequence(der::Write(subtree.tag, subtree.value));
    return items.empty() ? items : der::Write(der::Group(number), items);
  };
  return der::Sequence(write(0, permitted), write(1, excluded));
}

absl::Status NameConstraints::Check(const AltName& name) const {
  if (!Limits(*this, name)) return absl::OkStatus();
  if (!CanJudge(name)) {
    return Invalid(name.tag == AltName::kUri ? "it has no host name to hold to them"
                                             : "constraints on its kind of name cannot be checked");
  }
  for (const Subtree& subtree : excluded) {
    if (Contains(subtree, name) || (subtree.tag == name.tag && WildcardReaches(subtree, name)))
      return Invalid(subtree.Quoted(), " is excluded");
  }
  // To OpenSSL an empty subtree of mailboxes or URIs holds none, and to Go all.
  const auto permits = [&](const Subtree& subtree) {
    return Contains(subtree, name) && (!subtree.value.empty() || subtree.tag == AltName::kDns);
  };
  if (std::ranges::none_of(permitted, OfKind(name)) || std::ranges::any_of(permitted, permits))
    return absl::OkStatus();
  return Invalid("it is not among those permitted");
}

bool NameConstraints::Forbids(const AltName& name) const {
  if (const auto mailbox = name.OtherText(oid::kSmtpUtf8Mailbox))
    return Forbids({AltName::kEmail, std::string(*mailbox)});
  return CanJudge(name) && !Check(name).ok();
}

absl::Status NameConstraints::CheckForClients(const AltName& name) const {
  if (const auto mailbox = name.OtherText(oid::kSmtpUtf8Mailbox))
    return CheckUtf8Mailbox(*this, {AltName::kEmail, std::string(*mailbox)});
  if (name.tag != AltName::kEmail && name.tag != AltName::kUri) return absl::OkStatus();
  if (name.tag == AltName::kUri && !CanJudge(name))
    return Invalid("Go rejects a URI with no host name under any name constraints");
  for (const Subtree& subtree : excluded) {
    if (subtree.tag == name.tag && DomainContains(subtree.value, HostOf(name)))
      return Invalid("Go takes the excluded ", subtree.Quoted(), " to cover the hosts below it");
  }
  return absl::OkStatus();
}

absl::Status NameConstraints::CheckReadable(bool is_critical) const {
  if (empty()) return Invalid("its name constraints are empty");
  for (const auto* subtrees : {&permitted, &excluded}) {
    for (const Subtree& subtree : *subtrees) {
      const bool is_known = subtree.tag == AltName::kDns || subtree.tag == AltName::kEmail ||
                            subtree.tag == AltName::kUri || subtree.tag == AltName::kIp;
      if (is_known ? !GoCanRead(subtree) : is_critical)
        return Invalid("Go cannot apply its name constraint ", subtree.Quoted());
      const bool is_whole_uri =
          subtree.tag == AltName::kUri && absl::StrContains(subtree.value, ':');
      if (is_whole_uri || (subtree.value.empty() && subtree.tag != AltName::kDns))
        return Invalid("Java cannot read its name constraint ", subtree.Quoted(),
                       ", which is no domain");
    }
  }
  return absl::OkStatus();
}

}  // namespace rnsign::x509
