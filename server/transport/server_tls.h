// The server's end of TLS.
#pragma once

#include "proto/tls_watcher.h"
#include "server/transport/socket.h"

namespace rnsign::server {

// Safe to use from many threads.
class ServerTls final : public TlsWatcher {
 public:
  // With an authority, every client needs a certificate. Needs: a certificate of its own.
  static absl::StatusOr<std::unique_ptr<ServerTls>> Load(const TlsFiles& files);

  // With the certificates that are in use now.
  TlsSession NewSession() const;

  struct Refusal {
    std::string cause;    // One of a few fixed texts.
    std::string subject;  // Of the client's certificate, if that was at fault.
  };
  // Call it on the thread whose handshake has just failed. Gives nothing if the client never spoke,
  // as a probe of the port does not.
  static std::optional<Refusal> WhyRefused(const SSL& session);

 private:
  explicit ServerTls(TlsFiles files) : TlsWatcher(std::move(files)) {}

  absl::Status Install(const TlsContents& contents) override;

  mutable Mutex context_mutex_;
  Owned<SSL_CTX, SSL_CTX_free> context_ RNSIGN_GUARDED_BY(context_mutex_);
};

}  // namespace rnsign::server
