// One item of a profile's `allowed_names`.
#pragma once

#include "pki/x509/name_constraints.h"

namespace rnsign::issue {

class AllowedName {
 public:
  // Reads "DNS:example.com", "IP:10.0.0.0/8", "email:example.com", "UPN:example.com",
  // "URI:example.com", or the start of a URI, as in "URI:spiffe://example.com/ns/prod" and
  // "URI:urn:example:device". A leading dot on a domain leaves the domain itself out, as a trailing
  // "/" or ":" does a URI.
  static absl::StatusOr<AllowedName> Parse(std::string_view text);

  bool Covers(const x509::AltName& name) const;
  std::string Text() const;
  // Nothing if a name constraint cannot say it.
  std::optional<x509::Subtree> AsSubtree() const;

 private:
  enum class Kind : uint8_t { kSubtree, kUpn, kUriPrefix };

  AllowedName(Kind kind, uint8_t tag, std::string_view value)
      : kind_(kind), root_{tag, std::string(value)} {}

  Kind kind_;
  x509::Subtree root_;  // For UPNs, one of email addresses.
};

}  // namespace rnsign::issue
