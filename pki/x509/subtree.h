// Sets of names, as in the name constraints of RFC 5280, section 4.2.1.10.
#pragma once

#include <vector>

#include "pki/x509/names.h"

namespace rnsign::x509 {

// A subtree is written as the name at its root, and for addresses as an address and then a mask.
using Subtree = AltName;

// Reads "DNS:example.com", "IP:10.0.0.0/8", "email:example.com" or "URI:example.com". A leading
// dot on a domain leaves the domain itself out.
absl::StatusOr<Subtree> ParseSubtree(std::string_view text);

// Whether all that the name stands for lies in the subtree.
bool Contains(const Subtree& subtree, const AltName& name);

struct NameConstraints {
  static absl::StatusOr<NameConstraints> Read(std::string_view der);

  // A kind of name with no subtrees is free. One that cannot be judged is not allowed.
  bool Allows(const AltName& name) const;

  std::vector<Subtree> permitted, excluded;
};

}  // namespace rnsign::x509
