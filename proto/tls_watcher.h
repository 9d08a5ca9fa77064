// Reads one end's TLS files, for the server and the client alike, and renews what is in use from
// them.
#pragma once

#include <openssl/x509.h>

#include <atomic>
#include <chrono>
#include <vector>

#include "core/mutex.h"
#include "core/openssl.h"
#include "core/status.h"
#include "proto/tls_files.h"

namespace rnsign {

using TlsCertificate = Owned<X509, X509_free>;

// A part is empty if its file is not named.
struct TlsContents {
  std::vector<TlsCertificate> chain;
  EvpKey key;  // That of the chain's first certificate.
  std::vector<TlsCertificate> authorities;
};

std::string ToPem(const std::vector<TlsCertificate>& certificates);

// Safe to use from many threads. gRPC's own file watcher would serve a certificate with the wrong
// key, as it finds them in the middle of a renewal; this takes a set of files only if it is sound.
class TlsWatcher {
 public:
  virtual ~TlsWatcher() = default;

  // Rereads the files, at most once a second. If they are unsound, or are out of date while the old
  // ones are not, it logs why and keeps the old ones. It also logs when those in use expire.
  void Refresh();

  // Of this end's certificate, as Unix time.
  int64_t expiry() const { return expiry_; }

 protected:
  explicit TlsWatcher(TlsFiles files) : files_(std::move(files)) {}

  const TlsFiles& files() const { return files_; }
  absl::Status ReadFirst();

 private:
  // Puts them in use or, after an error, changes nothing.
  virtual absl::Status Install(const TlsContents& contents) = 0;

  // Gives whether anything has changed.
  absl::StatusOr<bool> Read() RNSIGN_REQUIRES(mutex_);
  void WarnOfDates() RNSIGN_REQUIRES(mutex_);

  const TlsFiles files_;
  std::atomic<int64_t> expiry_ = 0;

  Mutex mutex_;
  std::optional<TlsContents> in_use_ RNSIGN_GUARDED_BY(mutex_);
  absl::Status date_fault_ RNSIGN_GUARDED_BY(mutex_);  // Of those in use, as last logged.
  absl::Status last_error_ RNSIGN_GUARDED_BY(mutex_);
  std::chrono::steady_clock::time_point next_look_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign
