#include "pki/issue/fixed_subject.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "core/text.h"

namespace rnsign::issue {
namespace {

// Nothing unless the text starts with a type and "=".
std::optional<std::string> TypeAtStartOf(std::string_view text) {
  if (!absl::StrContains(text, '=')) return std::nullopt;
  return x509::ParseAttributeType(text.substr(0, text.find('=')));
}

}  // namespace

bool HasAnotherAttribute(std::string_view value, std::string_view separators) {
  const std::vector<std::string_view> pieces = absl::StrSplit(value, absl::ByAnyChar(separators));
  return std::any_of(pieces.begin() + 1, pieces.end(),
                     [](std::string_view piece) { return TypeAtStartOf(piece).has_value(); });
}

absl::StatusOr<FixedAttribute> FixedAttribute::Parse(std::string_view text) {
  const std::optional<std::string> type = TypeAtStartOf(text);
  if (!type) return Invalid(Quote(text), " is not an attribute such as O=Example or C=US");
  const std::string_view value = absl::StripAsciiWhitespace(text.substr(text.find('=') + 1));
  if (HasAnotherAttribute(value, ",/+"))
    return Invalid(Quote(text), R"( is several attributes; list them as in ["C=US", "O=Example"])");
  FixedAttribute attribute{*type, std::string(value)};
  if (value.empty()) return attribute;
  RNSIGN_ASSIGN(attribute.rdn, x509::WriteRelativeName(*type, value));
  return attribute;
}

std::string FixSubject(const std::vector<FixedAttribute>& fixed,
                       const x509::DistinguishedName& asked, const Findings& findings) {
  std::string rdns, members;
  for (const FixedAttribute& attribute : fixed) rdns += attribute.rdn;
  for (auto each = asked.attributes.begin(); each != asked.attributes.end(); ++each) {
    const auto is_it = [&](const FixedAttribute& other) {
      return other.oid == each->oid && other.value == each->text;
    };
    if (std::ranges::count(fixed, each->oid, &FixedAttribute::oid) == 0) {
      members += each->whole;
    } else if (std::ranges::none_of(fixed, is_it)) {
      findings.Warn("the profile fixes its subject's ", each->TypeName(), ", so ",
                    Quote(each->text), " is left out");
    }
    const bool ends_rdn = each + 1 == asked.attributes.end() || each[1].rdn != each->rdn;
    if (ends_rdn && !members.empty()) rdns += der::Write(der::kSet, std::exchange(members, {}));
  }
  return der::Sequence(rdns);
}

}  // namespace rnsign::issue
