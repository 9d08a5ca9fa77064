// Signs an OCSP response for each of a CA's certificates that has not expired.
#pragma once

#include "pki/issue/ca_signer.h"

namespace rnsign::revocation {

struct OcspOptions {
  std::filesystem::path database, ca_certificate, output;
  std::filesystem::path responder_certificate;  // If given, the signing key is that responder's.
  absl::Duration valid_for = absl::Hours(24 * 4);
  bool spot_check = true;  // Verify one signature of each batch. A signer in this process has.
  std::function<void(double fraction_done)> on_response = [](double) {};
};

struct OcspSummary {
  size_t good = 0, revoked = 0;
  absl::Time next_update;
  std::vector<std::string> warnings;
};

// The output has one response a line, in base64. All of them tell of the same moment.
absl::StatusOr<OcspSummary> WriteResponses(const issue::CaSigner& signer,
                                           const OcspOptions& options);

}  // namespace rnsign::revocation
