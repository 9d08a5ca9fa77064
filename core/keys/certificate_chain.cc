#include "core/keys/certificate_chain.h"

#include <absl/cleanup/cleanup.h>
#include <openssl/pem.h>
#include <openssl/pkcs7.h>

#include <algorithm>

#include "core/keys/armor.h"
#include "core/text.h"

namespace rnsign {
namespace {

constexpr size_t kMaxChainLength = 16;

std::string CertificateDer(const X509* certificate) {
  return WrittenBy<std::string>([&](BIO* out) { i2d_X509_bio(out, certificate); });
}

std::string SubjectText(const X509* certificate) {
  return Quote(WrittenBy<std::string>([&](BIO* out) {
    X509_NAME_print_ex(out, X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253);
  }));
}

// Gives each once. Whatever else is in the file, such as a key, is ignored.
absl::StatusOr<std::vector<OpenSslCertificate>> ReadCertificates(ByteView file) {
  RNSIGN_ASSIGN(const std::vector<ArmoredObject> objects, Unarmor(file));
  std::vector<OpenSslCertificate> found;
  for (const ArmoredObject& object : objects) {
    if (object.label.ends_with("KEY")) continue;
    RNSIGN_TRY(Annotate(object.der.status(), absl::StrCat("line ", object.line)));
    for (const std::string& der : Unbundle(AsText(*object.der))) {
      OpenSslCertificate certificate = ToOpenSsl(der);
      if (!certificate) return Invalid("line ", object.line, ": it is not a certificate");
      const auto is_same = [&](const auto& other) {
        return X509_cmp(other.get(), certificate.get()) == 0;
      };
      if (std::ranges::none_of(found, is_same)) found.push_back(std::move(certificate));
      if (found.size() > kMaxChainLength)
        return Invalid("it holds more than the limit of ", kMaxChainLength, " certificates");
    }
  }
  if (found.empty()) return Invalid("it holds no certificate as PEM, DER or PKCS#7");
  return found;
}

bool Certifies(const X509* certificate, const PublicKey& key) {
  const EVP_PKEY* subject_key = X509_get0_pubkey(certificate);
  if (subject_key == nullptr) return false;
  const absl::StatusOr<PublicKey> subject = PublicKey::FromOpenSsl(*subject_key);
  return subject.ok() && subject->modulus() == key.modulus() &&
         subject->exponent() == key.exponent();
}

bool HasIssued(const X509* issuer, X509* certificate) {
  return X509_NAME_cmp(X509_get_subject_name(issuer), X509_get_issuer_name(certificate)) == 0 &&
         X509_verify(certificate, X509_get0_pubkey(issuer)) == 1;
}

}  // namespace

std::vector<std::string> Unbundle(std::string_view der) {
  const auto bundle = DecodeWith<PKCS7, PKCS7_free>(d2i_PKCS7, der);
  if (!bundle || !PKCS7_type_is_signed(bundle.get()) || bundle->d.sign == nullptr)
    return {std::string(der)};
  const STACK_OF(X509)* certificates = bundle->d.sign->cert;
  std::vector<std::string> ders(std::max(sk_X509_num(certificates), 0));
  for (int i = 0; i < std::ssize(ders); ++i)
    ders[i] = CertificateDer(sk_X509_value(certificates, i));
  return ders;
}

absl::StatusOr<CertificateChain> ParseCertificateChain(ByteView file, const PublicKey& key) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  RNSIGN_ASSIGN(std::vector<OpenSslCertificate> links, ReadCertificates(file));
  CertificateChain chain;
  for (auto link = links.begin(); link != links.end(); ++link) {
    const auto found = std::find_if(link, links.end(), [&](const OpenSslCertificate& each) {
      return chain.empty() ? Certifies(each.get(), key) : HasIssued(each.get(), link[-1].get());
    });
    if (found == links.end() && chain.empty())
      return Invalid("the certificate of ", SubjectText(link->get()), " is for another key");
    if (found == links.end()) {
      return Invalid("the certificate of ", SubjectText(link->get()), " did not issue that of ",
                     SubjectText(link[-1].get()), "; keep only the key's own and its issuers'");
    }
    std::iter_swap(link, found);
    chain.push_back(CertificateDer(link->get()));
  }
  return chain;
}

bool HasExpired(const CertificateChain& chain) {
  return std::ranges::any_of(chain, [](const std::string& der) {
    const OpenSslCertificate link = ToOpenSsl(der);
    return link && ASN1_TIME_cmp_time_t(X509_get0_notAfter(link.get()), std::time(nullptr)) == -1;
  });
}

std::string ChainPem(const CertificateChain& chain) {
  return WrittenBy<std::string>([&](BIO* out) {
    for (const std::string& der : chain)
      PEM_write_bio(out, PEM_STRING_X509, "", AsBytes(der).data(), std::ssize(der));
  });
}

}  // namespace rnsign
