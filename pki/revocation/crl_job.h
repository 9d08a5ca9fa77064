// Writes a CA's revocation list from the record.
#pragma once

#include "pki/issue/ca_signer.h"
#include "pki/x509/crl.h"

namespace rnsign::revocation {

struct CrlOptions {
  std::filesystem::path database, ca_certificate, output;
  bool as_der = false;
  absl::Duration valid_for = absl::Hours(24 * 7);
  std::optional<BigInt> number;  // By default, one more than the last.
  bool keeps_expired = false;
};

struct CrlSummary {
  x509::CrlHeading heading;
  size_t entries = 0;
  std::vector<std::string> warnings;
};

// A number is on the record's disk before it is signed, so no two lists ever share one.
absl::StatusOr<CrlSummary> WriteCrl(const issue::CaSigner& signer, const CrlOptions& options);

}  // namespace rnsign::revocation
