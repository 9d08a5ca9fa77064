#include "server/transport/socket.h"

#include <openssl/err.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "server/transport/peer.h"

namespace rnsign::server {
namespace {

constexpr size_t kTlsRecordBytes = SSL3_RT_MAX_PLAIN_LENGTH;
// A record may hold a single byte.
constexpr size_t kMaxRecordsOfRead = 64;

// What a connection costs while idle, in gRPC and in OpenSSL. Measured, with room to spare.
constexpr size_t kConnectionBytes = size_t{16} << 10;
constexpr size_t kTlsBytes = size_t{44} << 10;
// The longest messages that OpenSSL takes, and its state.
constexpr size_t kHandshakeBytes = size_t{256} << 10;
// The client's certificates are kept, in their parsed form.
constexpr size_t kBytesPerHandshakeByte = 4;

Progress AfterSystemCall(ssize_t result, Next when_blocked) {
  if (result > 0) return {static_cast<size_t>(result)};
  return {.next = result < 0 && (errno == EAGAIN || errno == EINTR) ? when_blocked : Next::kClosed};
}

}  // namespace

Socket::Socket(int descriptor, TlsSession tls, Connections& connections)
    : descriptor_(descriptor),
      tls_(std::move(tls)),
      connections_(connections),
      connection_(connections.Add(descriptor)) {
  if (tls_) SSL_set_fd(tls_.get(), descriptor);
  connection_->Charge(kCallBytes, kConnectionBytes);
}

Socket::~Socket() {
  connections_.Remove(*connection_);
  close(descriptor_);
}

Next Socket::AfterTls(int result) const {
  switch (SSL_get_error(tls_.get(), result)) {
    case SSL_ERROR_NONE:
      return Next::kNothing;
    case SSL_ERROR_WANT_READ:
      return Next::kReadable;
    case SSL_ERROR_WANT_WRITE:
      return Next::kWritable;
    default:
      return Next::kClosed;
  }
}

Next Socket::ShakeHands() {
  if (!std::exchange(has_begun_handshake_, true)) connection_->Charge(kCallBytes, kHandshakeBytes);
  ERR_clear_error();
  return connection_->is_closed() ? Next::kClosed : AfterTls(SSL_accept(tls_.get()));
}

bool Socket::Identify() {
  std::optional<Peer> peer = PeerOfSocket(descriptor_, tls_.get());
  if (!peer) return false;
  connections_.Identify(*connection_, *std::move(peer));
  if (tls_) {
    connection_->Refund(kCallBytes, kHandshakeBytes);
    connection_->Charge(
        kCallBytes, kTlsBytes + kBytesPerHandshakeByte * BIO_number_read(SSL_get_rbio(tls_.get())));
  }
  return true;
}

Progress Socket::Read(MutableByteView buffer) {
  if (connection_->is_closed()) return {.next = Next::kClosed};
  if (!tls_) {
    const Progress progress =
        AfterSystemCall(recv(descriptor_, buffer.data(), buffer.size(), 0), Next::kReadable);
    const bool is_drained = progress.bytes > 0 && progress.bytes < buffer.size();
    return is_drained ? Progress{progress.bytes, Next::kReadable} : progress;
  }
  ERR_clear_error();
  Progress progress;
  // With room for a whole record, none of it stays behind in OpenSSL.
  for (size_t records = 0; records < kMaxRecordsOfRead && progress.next == Next::kNothing &&
                           buffer.size() >= kTlsRecordBytes;
       ++records) {
    size_t count = 0;
    progress.next = AfterTls(SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &count));
    progress.bytes += count;
    buffer = buffer.subspan(count);
  }
  return progress;
}

void Socket::SetWakingBytes(int count) const {
  setsockopt(descriptor_, SOL_SOCKET, SO_RCVLOWAT, &count, sizeof count);
}

Progress Socket::Write(std::span<const iovec> pieces) {
  if (connection_->is_closed()) return {.next = Next::kClosed};
  if (!tls_) {
    const msghdr message{.msg_iov = const_cast<iovec*>(pieces.data()), .msg_iovlen = pieces.size()};
    return AfterSystemCall(sendmsg(descriptor_, &message, MSG_NOSIGNAL), Next::kWritable);
  }
  // Most pieces are a frame's header, and a record for each would be a system call for each.
  std::array<uint8_t, kTlsRecordBytes> record;
  size_t filled = 0;
  for (const iovec& piece : pieces) {
    const size_t count = std::min(piece.iov_len, record.size() - filled);
    std::copy_n(static_cast<const uint8_t*>(piece.iov_base), count, record.begin() + filled);
    filled += count;
  }
  ERR_clear_error();
  Progress progress;
  progress.next = AfterTls(SSL_write_ex(tls_.get(), record.data(), filled, &progress.bytes));
  return progress;
}

void Socket::EndOutput() const { shutdown(descriptor_, SHUT_WR); }

Next Socket::DropInput() const {
  std::array<uint8_t, kTlsRecordBytes> dropped;
  const Next next =
      AfterSystemCall(recv(descriptor_, dropped.data(), dropped.size(), 0), Next::kReadable).next;
  return next == Next::kClosed ? next : Next::kReadable;
}

}  // namespace rnsign::server
