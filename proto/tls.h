// A client's end of TLS.
#pragma once

#include <grpcpp/security/credentials.h>

#include <memory>

#include "proto/tls_watcher.h"

namespace rnsign {

// Safe to use from many threads.
class Tls final : public TlsWatcher {
 public:
  static absl::StatusOr<std::unique_ptr<Tls>> Load(const TlsFiles& files);

  // With no authority, the system's CAs are trusted.
  std::shared_ptr<grpc::ChannelCredentials> ForClient() const;

 private:
  explicit Tls(TlsFiles files) : TlsWatcher(std::move(files)) {}

  absl::Status Install(const TlsContents& contents) override;

  const std::shared_ptr<grpc::experimental::InMemoryCertificateProvider> provider_ =
      std::make_shared<grpc::experimental::InMemoryCertificateProvider>();
};

}  // namespace rnsign
