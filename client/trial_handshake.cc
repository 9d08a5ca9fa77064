#include "client/trial_handshake.h"

#include <absl/cleanup/cleanup.h>
#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/openssl.h"

namespace rnsign {
namespace {

using TrialDeadline = std::chrono::steady_clock::time_point;

// OpenSSL's own socket BIO would raise SIGPIPE in the caller's program, and knows no deadline.
class TrialSocket {
 public:
  TrialSocket(int family, TrialDeadline deadline)
      : socket_(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
        deadline_(deadline) {}
  TrialSocket(const TrialSocket&) = delete;
  TrialSocket& operator=(const TrialSocket&) = delete;
  ~TrialSocket() { close(socket_); }

  bool Connect(const Endpoint& endpoint) {
    if (endpoint.family == AF_UNIX) {
      sockaddr_un path{.sun_family = AF_UNIX};
      endpoint.host.copy(path.sun_path, sizeof(path.sun_path) - 1);
      return Connect(reinterpret_cast<const sockaddr*>(&path), sizeof(path));
    }
    const addrinfo wanted{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(endpoint.host.c_str(), endpoint.port.c_str(), &wanted, &found) != 0)
      return false;
    const Owned<addrinfo, freeaddrinfo> address(found);
    return Connect(address->ai_addr, address->ai_addrlen);
  }

  // Sends what `ssl` has written, and gives it the answer. False if none comes.
  bool Exchange(SSL* ssl) {
    std::array<char, 4096> bytes{};
    for (int count = 0; (count = BIO_read(SSL_get_wbio(ssl), bytes.data(), bytes.size())) > 0;) {
      if (!Await(POLLOUT) || send(socket_, bytes.data(), count, MSG_NOSIGNAL) != count) break;
    }
    if (!Await(POLLIN)) return false;
    const ssize_t count = recv(socket_, bytes.data(), bytes.size(), 0);
    is_closed_ = count <= 0;
    return !is_closed_ && BIO_write(SSL_get_rbio(ssl), bytes.data(), static_cast<int>(count)) > 0;
  }

  bool is_closed() const { return is_closed_; }

 private:
  bool Connect(const sockaddr* address, socklen_t length) {
    if (connect(socket_, address, length) == 0) return true;
    int error = errno;
    socklen_t size = sizeof(error);
    if (error == EINPROGRESS && Await(POLLOUT))
      getsockopt(socket_, SOL_SOCKET, SO_ERROR, &error, &size);
    // A reset, or a full backlog, is from something that listens.
    return error == 0 || error == ECONNRESET || error == EPIPE || error == EAGAIN;
  }

  bool Await(int16_t event) const {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline_ - std::chrono::steady_clock::now());
    pollfd wanted{.fd = socket_, .events = event};
    return left.count() > 0 && poll(&wanted, 1, static_cast<int>(left.count())) == 1;
  }

  const int socket_;
  const TrialDeadline deadline_;
  bool is_closed_ = false;
};

// Null if the files cannot be read as PEM just now.
Owned<SSL, SSL_free> NewTrialSession(const TlsFiles& files, const std::string& server_name) {
  const Owned<SSL_CTX, SSL_CTX_free> owner(SSL_CTX_new(TLS_client_method()));
  SSL_CTX* context = owner.get();
  if (context == nullptr) return nullptr;
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (!files.certificate.empty() &&
      (SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM) != 1))
    return nullptr;
  if (!files.authority.empty()) {
    if (SSL_CTX_load_verify_file(context, files.authority.c_str()) != 1) return nullptr;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  }
  Owned<SSL, SSL_free> ssl(SSL_new(context));
  if (!ssl) return nullptr;
  X509_VERIFY_PARAM* expected = SSL_get0_param(ssl.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(expected, server_name.c_str()) != 1) {
    X509_VERIFY_PARAM_set1_host(expected, server_name.c_str(), 0);
    SSL_set_tlsext_host_name(ssl.get(), server_name.c_str());
  }
  constexpr std::array<uint8_t, 3> kHttp2 = {2, 'h', '2'};
  SSL_set_alpn_protos(ssl.get(), kHttp2.data(), kHttp2.size());
  SSL_set_bio(ssl.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(ssl.get());
  return ssl;
}

Period PeriodOf(const X509* certificate) {
  if (certificate == nullptr) return Period::kValid;
  if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0) return Period::kExpired;
  return X509_cmp_current_time(X509_get0_notBefore(certificate)) > 0 ? Period::kNotYetValid
                                                                     : Period::kValid;
}

std::string ErrorOf(const SSL* ssl) {
  const auto verdict = SSL_get_verify_result(ssl);
  if (SSL_get_verify_mode(ssl) != SSL_VERIFY_NONE && verdict != X509_V_OK)
    return absl::StrCat("certificate verify failed: ", X509_verify_cert_error_string(verdict));
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  return reason != nullptr ? reason : "";
}

}  // namespace

Trial TryHandshake(const Endpoint& endpoint, const TlsFiles& files, const std::string& server_name,
                   TrialDeadline deadline) {
  TrialSocket socket(endpoint.family, deadline);
  Trial trial{.is_listening = socket.Connect(endpoint)};
  if (!trial.is_listening) return trial;
  const absl::Cleanup leave_no_errors = ERR_clear_error;
  const auto session = NewTrialSession(files, server_name);
  SSL* ssl = session.get();
  if (ssl == nullptr) return trial;
  const auto on_request = [](SSL*, void* wanted) {
    return int{*static_cast<bool*>(wanted) = true};
  };
  SSL_set_cert_cb(ssl, on_request, &trial.wants_certificate);

  // A server of HTTP/2 that accepts the client speaks first, with its settings.
  ERR_clear_error();
  int outcome = SSL_ERROR_NONE;
  do {
    char first = 0;
    outcome = SSL_get_error(ssl, SSL_read(ssl, &first, 1));
    trial.is_shaken |= SSL_is_init_finished(ssl) == 1;
  } while (outcome == SSL_ERROR_WANT_READ && socket.Exchange(ssl));
  trial.is_dropped = socket.is_closed() || outcome == SSL_ERROR_ZERO_RETURN;
  trial.own_period = PeriodOf(SSL_get_certificate(ssl));
  if (outcome == SSL_ERROR_SSL) trial.error = ErrorOf(ssl);
  return trial;
}

}  // namespace rnsign
