#include "proto/tls.h"

#include <openssl/pem.h>

namespace rnsign {

absl::StatusOr<std::unique_ptr<Tls>> Tls::Load(const TlsFiles& files) {
  std::unique_ptr<Tls> tls(new Tls(files));
  RNSIGN_TRY(tls->ReadFirst());
  return tls;
}

absl::Status Tls::Install(const TlsContents& contents) {
  if (!contents.chain.empty()) {
    auto key = WrittenBy<std::string>([&](BIO* out) {
      PEM_write_bio_PrivateKey(out, contents.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
    RNSIGN_TRY(provider_->UpdateIdentityKeyCertPair(
        std::vector<grpc::experimental::IdentityKeyOrSignerCertPair>{
            {std::move(key), ToPem(contents.chain)}}));
  }
  if (contents.authorities.empty()) return absl::OkStatus();
  return provider_->UpdateRoot(ToPem(contents.authorities));
}

std::shared_ptr<grpc::ChannelCredentials> Tls::ForClient() const {
  grpc::experimental::TlsChannelCredentialsOptions options;
  if (!files().certificate.empty()) options.set_identity_certificate_provider(provider_);
  if (!files().authority.empty()) options.set_root_certificate_provider(provider_);
  return grpc::experimental::TlsCredentials(options);
}

}  // namespace rnsign
