// The attributes that a profile puts in every subject, in place of the request's own.
#pragma once

#include "pki/issue/rules.h"
#include "pki/x509/distinguished_name.h"

namespace rnsign::issue {

struct FixedAttribute {
  // Reads "O=Example". With nothing after the "=", subjects get no such attribute.
  static absl::StatusOr<FixedAttribute> Parse(std::string_view text);

  std::string oid;
  std::string value;  // As text.
  std::string rdn;    // Whole DER; empty if the value is.
};

// Whether one of `separators` and then a type and "=" stand within an attribute's value.
bool HasAnotherAttribute(std::string_view value, std::string_view separators);

// Gives the DER of a subject: the fixed attributes, and then those of other types that were asked
// for. Warns of each value that is left out.
std::string FixSubject(const std::vector<FixedAttribute>& fixed,
                       const x509::DistinguishedName& asked, const Findings& findings);

}  // namespace rnsign::issue
