// The certificates of a CA, from a file of PEM, DER or PKCS#7.
#pragma once

#include <filesystem>
#include <memory>

#include "core/keys/certificate_chain.h"
#include "pki/x509/certificate.h"

namespace rnsign::x509 {

// One certificate, as we read it and as OpenSSL does.
struct CaCertificate {
  bool IsNamed(std::string_view name) const;

  std::string der;
  Certificate fields;  // Views of `der`.
  OpenSslCertificate openssl;
};

using CaCertificates = std::vector<std::shared_ptr<const CaCertificate>>;

// Whatever else is in the file, such as a key, is ignored. Gives: at least one, in file order.
absl::StatusOr<CaCertificates> LoadCaCertificates(const std::filesystem::path& path);

// What errors about that file start with.
std::string CaLabel(const std::filesystem::path& path);

// Those that issued none of the others.
CaCertificates LowestOf(const CaCertificates& certificates);
// The same, but they must be one CA's, which may have had several keys. Gives: at least one.
absl::StatusOr<CaCertificates> FootOf(const CaCertificates& chain,
                                      const std::filesystem::path& file);

// The first that has the name of the certificate's issuer, and whose key signed it. Null if none.
const CaCertificate* FindIssuer(const CaCertificates& candidates, const Certificate& certificate);

}  // namespace rnsign::x509
