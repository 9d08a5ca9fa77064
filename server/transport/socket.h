// An accepted socket that never blocks, with or without TLS.
#pragma once

#include <openssl/ssl.h>
#include <sys/uio.h>

#include <span>

#include "core/bytes.h"
#include "core/openssl.h"
#include "server/transport/connections.h"

namespace rnsign::server {

using TlsSession = Owned<SSL, SSL_free>;

// What to wait for before the next try.
enum class Next : uint8_t { kNothing, kReadable, kWritable, kClosed };

struct Progress {
  size_t bytes = 0;
  Next next = Next::kNothing;
};

// For one thread at a time.
class Socket {
 public:
  // Takes the descriptor, and is one of `connections` for as long as it lives. `tls` may be null.
  Socket(int descriptor, TlsSession tls, Connections& connections);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  int descriptor() const { return descriptor_; }
  SSL* tls() const { return tls_.get(); }
  const std::shared_ptr<Connection>& connection() const { return connection_; }

  // Needs: TLS. After `kClosed`, OpenSSL's errors say why.
  Next ShakeHands();
  // Fills in the peer, once the handshake is over. False if that has gone.
  bool Identify();

  // It keeps nothing back, so there is no more to read until the descriptor is readable.
  // Bytes come with `kReadable` if they are all that had arrived.
  Progress Read(MutableByteView buffer);
  // A TCP socket wakes no thread until this many bytes have arrived. It begins with 1.
  void SetWakingBytes(int count) const;
  // The next try must begin with the first byte that was not written.
  Progress Write(std::span<const iovec> pieces);

  // Closing a socket with unread input resets it, and the peer may then lose what was sent last. So
  // these two end the output, and drop input until the peer has hung up too.
  void EndOutput() const;
  Next DropInput() const;

 private:
  Next AfterTls(int result) const;

  const int descriptor_;
  const TlsSession tls_;
  Connections& connections_;
  const std::shared_ptr<Connection> connection_;
  bool has_begun_handshake_ = false;
};

}  // namespace rnsign::server
