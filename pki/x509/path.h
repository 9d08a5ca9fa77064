// Builds and validates the path above a CA as a verifier will (RFC 5280, section 6), with OpenSSL.
#pragma once

#include "pki/x509/certificate_file.h"

namespace rnsign::x509 {

struct Path {
  // Follows the issuers of `ca` as far as `pool` goes, and validates the path for a leaf at `now`.
  // An issuer that is in the pool and cannot be verified is an error.
  static absl::StatusOr<Path> Build(const CaCertificates::value_type& ca,
                                    const CaCertificates& pool, absl::Time now);

  // Explains why the path's policy constraints reject a leaf with those policies.
  absl::Status CheckPolicies(const std::vector<std::string>& policies) const;

  CaCertificates links;  // The CA, and then its issuers.
  bool reaches_root = false;
  // What only strict verifiers reject, each as "'CN=Example': cause".
  std::vector<std::string> flaws;
};

}  // namespace rnsign::x509
