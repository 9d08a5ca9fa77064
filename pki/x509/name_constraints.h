// Sets of names, as in the name constraints of RFC 5280, section 4.2.1.10.
#pragma once

#include <vector>

#include "pki/x509/alt_name.h"

namespace rnsign::x509 {

// A subtree is written as the name at its root, and for addresses as an address and then a mask.
using Subtree = AltName;

// Whether all that the name stands for lies in the subtree.
bool Contains(const Subtree& subtree, const AltName& name);

// The host or the address that Java takes a common name for, and holds to name constraints if the
// certificate has no alternative name of that kind.
std::optional<AltName> HostToJava(std::string_view common_name);

struct NameConstraints {
  static absl::StatusOr<NameConstraints> Read(std::string_view der);

  // The value of the extension.
  std::string Der() const;
  bool empty() const { return permitted.empty() && excluded.empty(); }

  // A kind of name with no subtrees is free. One that cannot be judged is refused.
  absl::Status Check(const AltName& name) const;
  // Whether it can be judged, and is not allowed.
  bool Forbids(const AltName& name) const;
  // OpenSSL and Go each refuse some names that `Check` passes, and hold a mailbox in UTF-8 to the
  // constraints on email addresses (RFC 9598, section 6). Needs: it passes `Check`.
  absl::Status CheckForClients(const AltName& name) const;

  // Explains why Go or Java would reject a CA with these constraints, whatever it issues.
  absl::Status CheckReadable(bool is_critical) const;

  std::vector<Subtree> permitted, excluded;
};

}  // namespace rnsign::x509
