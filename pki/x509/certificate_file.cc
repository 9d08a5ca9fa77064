#include "pki/x509/certificate_file.h"

#include <absl/cleanup/cleanup.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "core/file.h"
#include "core/keys/armor.h"
#include "core/text.h"
#include "pki/x509/distinguished_name.h"

namespace rnsign::x509 {
namespace {

constexpr size_t kMaxCaCertificates = 256;

absl::Status AddCertificate(std::string der, CaCertificates& list) {
  const auto certificate = std::make_shared<CaCertificate>(std::move(der));
  RNSIGN_ASSIGN(certificate->fields, Certificate::Read(certificate->der));
  certificate->openssl = ToOpenSsl(certificate->der);
  if (!certificate->openssl) return Invalid("OpenSSL cannot read this certificate");
  list.push_back(certificate);
  return absl::OkStatus();
}

absl::Status AddObject(const ArmoredObject& object, CaCertificates& list) {
  RNSIGN_TRY(object.der.status());
  for (std::string& der : Unbundle(AsText(*object.der)))
    RNSIGN_TRY(AddCertificate(std::move(der), list));
  return absl::OkStatus();
}

// For the algorithms that `Verify` lacks, such as brainpool curves and SHA-3.
bool OpenSslVerifies(const Signed& object, const CaCertificate& issuer) {
  constexpr int kLeastSecurityBits = 112;
  const absl::Cleanup forget_errors = ERR_clear_error;
  const OpenSslCertificate certificate =
      ToOpenSsl(der::Sequence(object.body, object.algorithm, der::Bits(object.signature)));
  EVP_PKEY* key = X509_get0_pubkey(issuer.openssl.get());
  int bits = 0;
  return certificate && key != nullptr && EVP_PKEY_get_security_bits(key) >= kLeastSecurityBits &&
         X509_get_signature_info(certificate.get(), nullptr, nullptr, &bits, nullptr) == 1 &&
         bits >= kLeastSecurityBits && X509_verify(certificate.get(), key) == 1;
}

}  // namespace

bool CaCertificate::IsNamed(std::string_view name) const {
  return IsSameName(name, fields.claims.subject);
}

absl::StatusOr<CaCertificates> LoadCaCertificates(const std::filesystem::path& path) {
  RNSIGN_ASSIGN(const SecretBytes bytes, ReadSmallFile(path));
  const auto objects = Unarmor(bytes);
  RNSIGN_TRY(Annotate(objects.status(), CaLabel(path)));
  CaCertificates list;
  for (const ArmoredObject& object : *objects) {
    const absl::Status status = AddObject(object, list);
    // A damaged link could hide name constraints.
    if (object.label.ends_with("CERTIFICATE") || object.label.starts_with("PKCS"))
      RNSIGN_TRY(Annotate(status, absl::StrCat(CaLabel(path), " line ", object.line)));
    if (std::max(objects->size(), list.size()) > kMaxCaCertificates)
      return Invalid(CaLabel(path), ": it holds more than ", kMaxCaCertificates, " objects");
  }
  if (!list.empty()) return list;
  return Invalid(CaLabel(path), ": it holds no certificate as PEM, DER or PKCS#7");
}

std::string CaLabel(const std::filesystem::path& path) {
  return "CA certificate " + Quote(path.native());
}

CaCertificates LowestOf(const CaCertificates& certificates) {
  CaCertificates lowest = certificates;
  for (const auto& child : certificates) {
    if (child->IsNamed(child->fields.issuer)) continue;
    std::erase_if(lowest, [&](const auto& each) { return each->IsNamed(child->fields.issuer); });
  }
  return lowest;
}

absl::StatusOr<CaCertificates> FootOf(const CaCertificates& chain,
                                      const std::filesystem::path& file) {
  CaCertificates lowest = LowestOf(chain);
  const auto has_first_name = [&](const auto& each) {
    return each->IsNamed(lowest.front()->fields.claims.subject);
  };
  if (lowest.empty() || !std::ranges::all_of(lowest, has_first_name))
    return Invalid(CaLabel(file),
                   ": it has several CAs that are no chain; keep the one that is meant");
  if (X509_check_ca(lowest.front()->openssl.get()) != 0) return lowest;
  return Invalid(CaLabel(file), ": ", QuoteName(lowest.front()->fields.claims.subject),
                 " is not a CA");
}

const CaCertificate* FindIssuer(const CaCertificates& candidates, const Certificate& certificate) {
  for (const auto& candidate : candidates) {
    if (!candidate->IsNamed(certificate.issuer)) continue;
    const auto key = SubjectKey::Read(candidate->fields.claims.public_key);
    if ((key.ok() && Verify(certificate.parts, *key).ok()) ||
        OpenSslVerifies(certificate.parts, *candidate))
      return candidate.get();
  }
  return nullptr;
}

}  // namespace rnsign::x509
