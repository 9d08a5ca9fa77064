// Who signs a CA's OCSP responses: the CA, or a responder to which it has delegated that.
#pragma once

#include "pki/issue/authority.h"

namespace rnsign::revocation {

struct Responder {
  // Without `delegate`, `key` must be the CA's. With it, that file has the key's certificate.
  static absl::StatusOr<Responder> Load(const std::filesystem::path& ca_certificate,
                                        const std::filesystem::path& delegate, const PublicKey& key,
                                        Algorithm algorithm, absl::Time now);

  x509::CaCertificates::value_type ca, delegate;  // The second is null if the CA signs.
  absl::Time not_after;                           // When clients stop accepting its signatures.
  std::vector<std::string> warnings;
};

}  // namespace rnsign::revocation
