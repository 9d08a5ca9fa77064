// Distinguished names and alternative names. Reading is strict, because a name is copied into a
// certificate as it is, and one that some verifier cannot parse makes the certificate useless.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/status.h"
#include "pki/x509/der.h"

namespace rnsign::x509 {

struct Attribute {
  std::string_view oid;
  std::string text;  // UTF-8, or "#" and hex if the value is no string.
  size_t rdn;        // The number of its relative distinguished name.
};

struct DistinguishedName {
  static absl::StatusOr<DistinguishedName> Read(std::string_view der);

  // As in "C=US, CN=example.com", for people to read.
  std::string Text() const;

  std::vector<Attribute> attributes;
};

// A GeneralName.
struct AltName {
  static constexpr uint8_t kOther = der::Group(0);
  static constexpr uint8_t kEmail = der::Field(1);
  static constexpr uint8_t kDns = der::Field(2);
  static constexpr uint8_t kDirectory = der::Group(4);
  static constexpr uint8_t kUri = der::Field(6);
  static constexpr uint8_t kIp = der::Field(7);
  static constexpr uint8_t kRegisteredId = der::Field(8);

  // Explains why it may not stand in a certificate.
  absl::Status Check() const;
  // As in "DNS:example.com".
  std::string Text() const;

  uint8_t tag;
  std::string value;
};

// Labels of letters, digits, hyphens and underscores. The first may be "*".
bool IsHostName(std::string_view text);
// Gives 4 bytes or 16.
std::optional<std::string> ParseIpAddress(std::string_view text);

}  // namespace rnsign::x509
