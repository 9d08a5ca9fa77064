#include "server/transport/server_tls.h"

#include <openssl/err.h>

#include <algorithm>

#include "core/text.h"

namespace rnsign::server {
namespace {

// For TLS 1.2, as RFC 9113 asks of HTTP/2: forward secrecy, and authenticated encryption.
constexpr const char* kOlderCiphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

int ChooseHttp2(SSL* /*session*/, const uint8_t** chosen, uint8_t* chosen_bytes,
                const uint8_t* offered, unsigned offered_bytes, void* /*context*/) {
  static constexpr std::array<uint8_t, 3> kHttp2 = {2, 'h', '2'};
  const int outcome = SSL_select_next_proto(const_cast<uint8_t**>(chosen), chosen_bytes,
                                            kHttp2.data(), kHttp2.size(), offered, offered_bytes);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

// OpenSSL does not keep a certificate that it refuses. This leaves the verdict as it is.
thread_local std::string refused_subject;

int NoteRefusedSubject(int is_valid, X509_STORE_CTX* check) {
  if (is_valid == 0) {
    refused_subject = WrittenBy<std::string>([&](BIO* out) {
      X509_NAME_print_ex(out, X509_get_subject_name(X509_STORE_CTX_get0_cert(check)), 0,
                         XN_FLAG_RFC2253);
    });
  }
  return is_valid;
}

std::string CauseOf(uint64_t error) {
  const int reason = ERR_GET_REASON(error);
  if (error == 0 || reason == SSL_R_UNEXPECTED_EOF_WHILE_READING)
    return "the client hung up, as many do that distrust the server's certificate or its name, or "
           "that have waited too long";
  if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) return "the client sent no certificate";
  if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST)
    return "the client does not use TLS";
  if (reason > SSL_AD_REASON_OFFSET)
    return absl::StrCat("the client sent the alert: ",
                        SSL_alert_desc_string_long(reason - SSL_AD_REASON_OFFSET));
  const char* text = ERR_reason_error_string(error);
  return text != nullptr ? text : "an unknown error";
}

}  // namespace

absl::StatusOr<std::unique_ptr<ServerTls>> ServerTls::Load(const TlsFiles& files) {
  std::unique_ptr<ServerTls> tls(new ServerTls(files));
  RNSIGN_TRY(tls->ReadFirst());
  return tls;
}

absl::Status ServerTls::Install(const TlsContents& contents) {
  Owned<SSL_CTX, SSL_CTX_free> owned(SSL_CTX_new(TLS_server_method()));
  SSL_CTX* context = owned.get();
  // No session is resumed, so every connection is verified against the CAs of its day.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);  // Or records without data could hold a thread.
  // Any certificate in the file of CAs is trusted, even an intermediate one.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_alpn_select_cb(context, ChooseHttp2, nullptr);
  if (!contents.authorities.empty()) {
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                       NoteRefusedSubject);
  }
  const auto add_issuer = [&](const TlsCertificate& each) {
    return SSL_CTX_add1_chain_cert(context, each.get()) == 1;
  };
  const auto trust = [&](const TlsCertificate& each) {
    return X509_STORE_add_cert(SSL_CTX_get_cert_store(context), each.get()) == 1;
  };
  ERR_clear_error();
  if (SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) != 1 ||
      SSL_CTX_set_cipher_list(context, kOlderCiphers) != 1 ||
      SSL_CTX_use_certificate(context, contents.chain.front().get()) != 1 ||
      SSL_CTX_use_PrivateKey(context, contents.key.get()) != 1 ||
      !std::ranges::all_of(std::span(contents.chain).subspan(1), add_issuer) ||
      !std::ranges::all_of(contents.authorities, trust)) {
    return Invalid("TLS cannot use ", Quote(files().certificate), ": ", CauseOf(ERR_get_error()));
  }
  const MutexLock lock(context_mutex_);
  context_.swap(owned);
  return absl::OkStatus();
}

TlsSession ServerTls::NewSession() const {
  const MutexLock lock(context_mutex_);
  TlsSession session(SSL_new(context_.get()));
  RNSIGN_CHECK(session != nullptr);  // Without one, a socket would carry plain text.
  return session;
}

std::optional<ServerTls::Refusal> ServerTls::WhyRefused(const SSL& session) {
  if (BIO_number_read(SSL_get_rbio(&session)) == 0) return std::nullopt;
  const int64_t verdict = SSL_get_verify_result(&session);
  if (verdict == X509_V_OK) return Refusal{CauseOf(ERR_get_error())};
  const bool is_foreign = verdict == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
                          verdict == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
                          verdict == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT;
  return Refusal{absl::StrCat(is_foreign ? "the client's certificate is from an unknown CA: "
                                         : "the client's certificate is refused: ",
                              X509_verify_cert_error_string(verdict)),
                 refused_subject};
}

}  // namespace rnsign::server
