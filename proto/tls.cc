#include "proto/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "core/file.h"
#include "core/keys/armor.h"
#include "core/log.h"
#include "core/openssl.h"
#include "core/text.h"

namespace rnsign {
namespace {

using Certificate = Owned<X509, X509_free>;

// The objects of one type in a file, which may hold others too. Gives: at least one.
template <class Object, class Decode>
absl::StatusOr<std::vector<Object>> ReadObjects(const std::string& path, Decode decode,
                                                std::string_view what) {
  RNSIGN_ASSIGN(const SecretBytes file, ReadSmallFile(path));
  const auto found = Unarmor(file);
  RNSIGN_TRY(Annotate(found.status(), Quote(path)));
  std::vector<Object> objects;
  for (const ArmoredObject& each : *found) {
    RNSIGN_TRY(Annotate(each.der.status(), Quote(path)));
    const uint8_t* der = each.der->data();
    if (Object object{decode(nullptr, &der, std::ssize(*each.der))})
      objects.push_back(std::move(object));
  }
  ERR_clear_error();
  if (objects.empty()) return Invalid(Quote(path), " holds no ", what);
  return objects;
}

absl::StatusOr<std::vector<Certificate>> ReadCertificates(const std::string& path) {
  if (path.empty()) return std::vector<Certificate>();
  return ReadObjects<Certificate>(path, d2i_X509, "certificate");
}

std::string ToPem(const std::vector<Certificate>& certificates) {
  return WrittenBy<std::string>([&](BIO* out) {
    for (const Certificate& each : certificates) PEM_write_bio_X509(out, each.get());
  });
}

absl::StatusOr<std::string> ReadKeyOf(const X509& certificate, const TlsFiles& files) {
  RNSIGN_ASSIGN(const auto keys,
                ReadObjects<EvpKey>(files.key, d2i_AutoPrivateKey, "unencrypted private key"));
  EVP_PKEY* key = keys.front().get();
  const bool matches = X509_check_private_key(&certificate, key) == 1;
  ERR_clear_error();
  if (!matches)
    return Invalid(Quote(files.key), " is not the key of the first certificate in ",
                   Quote(files.certificate));
  return WrittenBy<std::string>(
      [&](BIO* out) { PEM_write_bio_PrivateKey(out, key, nullptr, nullptr, 0, nullptr, nullptr); });
}

int64_t ExpiryOf(const X509& certificate) {
  tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(&certificate), &time);
  return timegm(&time);
}

}  // namespace

Tls::Tls(TlsFiles files)
    : files_(std::move(files)),
      provider_(std::make_shared<grpc::experimental::InMemoryCertificateProvider>()) {}

absl::StatusOr<std::unique_ptr<Tls>> Tls::Load(const TlsFiles& files) {
  if (files.certificate.empty() != files.key.empty())
    return Invalid("TLS needs a certificate and its key together");
  std::unique_ptr<Tls> tls(new Tls(files));
  const MutexLock lock(tls->mutex_);
  RNSIGN_TRY(tls->Read().status());
  return tls;
}

absl::StatusOr<bool> Tls::Read() {
  RNSIGN_ASSIGN(const auto chain, ReadCertificates(files_.certificate));
  RNSIGN_ASSIGN(const auto authorities, ReadCertificates(files_.authority));
  const std::string chain_pem = ToPem(chain);
  const std::string authorities_pem = ToPem(authorities);
  std::string certificates = absl::StrCat(chain_pem, "\n", authorities_pem);
  if (certificates == certificates_in_use_) return false;
  if (!chain.empty()) {
    RNSIGN_ASSIGN(std::string key, ReadKeyOf(*chain.front(), files_));
    RNSIGN_TRY(provider_->UpdateIdentityKeyCertPair(
        std::vector<grpc::experimental::IdentityKeyOrSignerCertPair>{{std::move(key), chain_pem}}));
    expiry_ = ExpiryOf(*chain.front());
    if (expiry_ < std::time(nullptr))
      Log(Severity::kWarning, "the certificate ", Quote(files_.certificate), " has expired");
  }
  if (!authorities.empty()) RNSIGN_TRY(provider_->UpdateRoot(authorities_pem));
  certificates_in_use_ = std::move(certificates);
  return true;
}

void Tls::Refresh() {
  const MutexLock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return;
  next_look_ = now + std::chrono::seconds(1);
  const absl::StatusOr<bool> changed = Read();
  if (changed.value_or(false)) Log(Severity::kInfo, "reloaded the TLS certificates");
  if (!changed.ok() && changed.status() != last_error_)
    Log(Severity::kWarning, "keeping the old TLS certificates: ", changed.status().message());
  last_error_ = changed.status();
}

std::shared_ptr<grpc::ServerCredentials> Tls::ForServer() const {
  auto options = grpc::experimental::TlsServerCredentialsOptions::Create(provider_).value();
  if (!files_.authority.empty()) {
    options.set_root_certificate_provider(provider_);
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

std::shared_ptr<grpc::ChannelCredentials> Tls::ForClient() const {
  grpc::experimental::TlsChannelCredentialsOptions options;
  if (!files_.certificate.empty()) options.set_identity_certificate_provider(provider_);
  if (!files_.authority.empty()) options.set_root_certificate_provider(provider_);
  return grpc::experimental::TlsCredentials(options);
}

}  // namespace rnsign
