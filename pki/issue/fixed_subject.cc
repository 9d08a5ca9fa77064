#include "pki/issue/fixed_subject.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <openssl/err.h>
#include <openssl/x509.h>

#include <algorithm>

#include "core/openssl.h"
#include "core/text.h"

namespace rnsign::issue {
namespace {

using Oid = Owned<ASN1_OBJECT, ASN1_OBJECT_free>;

// Null unless the text starts with a type and "=".
Oid TypeAtStartOf(std::string_view text) {
  const std::string name(absl::StripAsciiWhitespace(text.substr(0, text.find('='))));
  return Oid(absl::StrContains(text, '=') ? OBJ_txt2obj(name.c_str(), /*no_name=*/0) : nullptr);
}

}  // namespace

absl::StatusOr<FixedAttribute> FixedAttribute::Parse(std::string_view text) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const Oid type = TypeAtStartOf(text);
  if (!type) return Invalid(Quote(text), " is not an attribute such as O=Example or C=US");
  const std::string_view value = absl::StripAsciiWhitespace(text.substr(text.find('=') + 1));
  const std::vector<std::string_view> pieces = absl::StrSplit(value, absl::ByAnyChar(",/+"));
  if (std::any_of(pieces.begin() + 1, pieces.end(), TypeAtStartOf))
    return Invalid(Quote(text), R"( is several attributes; list them as in ["C=US", "O=Example"])");
  FixedAttribute attribute{std::string(AsText({OBJ_get0_data(type.get()), OBJ_length(type.get())})),
                           std::string(value)};
  if (value.empty()) return attribute;

  // OpenSSL knows which type of string each attribute takes, and how long it may be.
  const Owned<X509_NAME, X509_NAME_free> name(X509_NAME_new());
  const uint8_t* bytes = nullptr;
  size_t size = 0;
  if (X509_NAME_add_entry_by_OBJ(name.get(), type.get(), MBSTRING_UTF8, AsBytes(value).data(),
                                 static_cast<int>(value.size()), -1, 0) != 1 ||
      X509_NAME_get0_der(name.get(), &bytes, &size) != 1)
    return Invalid(Quote(text), " has a length or a character that this attribute cannot have");
  RNSIGN_ASSIGN(const auto read, x509::DistinguishedName::Read(AsText({bytes, size})));
  RNSIGN_TRY(read.CheckForClients());
  attribute.rdn = der::Write(der::kSet, read.attributes.at(0).whole);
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
