// The certificates that vouch for a key.
#pragma once

#include <openssl/err.h>
#include <openssl/x509.h>

#include <string>
#include <vector>

#include "core/keys/public_key.h"

namespace rnsign {

// In DER: the key's own certificate first, and after each one its issuer's.
using CertificateChain = std::vector<std::string>;

// The file may be PEM, DER or PKCS#7, in any order. Every certificate in it must be a link of one
// chain that starts at `key`. Whether anyone trusts that chain is the verifier's question.
absl::StatusOr<CertificateChain> ParseCertificateChain(ByteView file, const PublicKey& key);

std::string ChainPem(const CertificateChain& chain);
// Whether any link has.
bool HasExpired(const CertificateChain& chain);

// Gives the certificates of a PKCS#7 bundle, or else `der` itself.
std::vector<std::string> Unbundle(std::string_view der);

// Null if OpenSSL's `decode` cannot read it.
template <class T, auto kFree, class Decoder>
Owned<T, kFree> DecodeWith(Decoder decode, std::string_view der) {
  const uint8_t* cursor = AsBytes(der).data();
  Owned<T, kFree> object(decode(nullptr, &cursor, std::ssize(der)));
  ERR_clear_error();
  return object;
}

using OpenSslCertificate = Owned<X509, X509_free>;

// Null if OpenSSL cannot read it.
inline OpenSslCertificate ToOpenSsl(std::string_view certificate_der) {
  return DecodeWith<X509, X509_free>(d2i_X509, certificate_der);
}

}  // namespace rnsign
