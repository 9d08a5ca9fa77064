// Subjects and issuers. Reading is strict, because a subject is copied into a certificate as it is,
// and one that some verifier cannot parse makes the certificate useless.
#pragma once

#include <string>
#include <vector>

#include "core/status.h"
#include "pki/x509/der.h"

namespace rnsign::x509 {

// Views of a name's DER, and its text.
struct Attribute {
  // As in "CN".
  std::string TypeName() const;

  std::string_view oid;
  uint8_t string_type;
  std::string text;  // UTF-8, or "#" and hex if the value is no string.
  size_t rdn;        // The number of its relative distinguished name.
  std::string_view whole;
};

struct DistinguishedName {
  static absl::StatusOr<DistinguishedName> Read(std::string_view der);

  // Explains why common clients could not read it.
  absl::Status CheckForClients() const;
  // Explains how it departs from the types and lengths of RFC 5280, as only linters mind.
  absl::Status CheckForLinters() const;

  // As in "C=US, CN=example.com", for people to read.
  std::string Text() const;
  // Whether its first relative names are those of `root`, apart from string types, ASCII case and
  // runs of spaces.
  bool StartsWith(const DistinguishedName& root) const;

  std::vector<Attribute> attributes;
};

// The object identifier of a type of attribute, given as OpenSSL names it or in dotted form.
std::optional<std::string> ParseAttributeType(std::string_view name);
// The DER of a relative name with that one attribute, in the type of string that it takes.
absl::StatusOr<std::string> WriteRelativeName(std::string_view type, std::string_view text);

// As OpenSSL compares names: in any string type and ASCII case.
bool IsSameName(std::string_view der, std::string_view other_der);
// Equal for names that are the same. It is OpenSSL's, by which folders of CAs name their files.
uint32_t HashOfName(std::string_view der);

// As `Text`, even if `Read` refuses it. It may then hold any bytes.
std::string NameText(std::string_view der);
// For a message: the name in quotes, even if `Read` refuses it.
std::string QuoteName(std::string_view der);

}  // namespace rnsign::x509
