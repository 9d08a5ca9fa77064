// Hands certificates to gRPC, for the server and the client alike, and renews them from their
// files.
#pragma once

#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <atomic>
#include <chrono>
#include <memory>

#include "core/mutex.h"
#include "core/status.h"
#include "proto/tls_files.h"

namespace rnsign {

// Safe to use from many threads. gRPC's own file watcher would serve a certificate with the wrong
// key, as it finds them in the middle of a renewal; this takes a set of files only if it is sound.
class Tls {
 public:
  static absl::StatusOr<std::unique_ptr<Tls>> Load(const TlsFiles& files);

  // Rereads the files, at most once a second. If they are unsound it logs why, and keeps the old
  // ones.
  void Refresh();

  // With an authority, every client needs a certificate. Needs: a certificate of its own.
  std::shared_ptr<grpc::ServerCredentials> ForServer() const;
  // With no authority, the system's CAs are trusted.
  std::shared_ptr<grpc::ChannelCredentials> ForClient() const;

  // Of this end's certificate, as Unix time.
  int64_t expiry() const { return expiry_; }

 private:
  explicit Tls(TlsFiles files);

  // Gives whether anything has changed.
  absl::StatusOr<bool> Read() RNSIGN_REQUIRES(mutex_);

  const TlsFiles files_;
  const std::shared_ptr<grpc::experimental::InMemoryCertificateProvider> provider_;
  std::atomic<int64_t> expiry_ = 0;

  Mutex mutex_;
  std::string certificates_in_use_ RNSIGN_GUARDED_BY(mutex_);
  absl::Status last_error_ RNSIGN_GUARDED_BY(mutex_);
  std::chrono::steady_clock::time_point next_look_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign
