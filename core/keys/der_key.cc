#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/x509.h>

#include <algorithm>

#include "core/keys/key_material.h"

namespace rnsign {
namespace {

using Keys = std::vector<KeyMaterial>;
using Pkcs8 = Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>;

template <auto kDecode, auto kFree>
auto Parse(ByteView der) {
  const uint8_t* cursor = der.data();
  auto* object = kDecode(nullptr, &cursor, static_cast<int64_t>(der.size()));
  return Owned<std::remove_pointer_t<decltype(object)>, kFree>(object);
}

EVP_PKEY* DecodePkcs1PublicKey(EVP_PKEY** key, const uint8_t** cursor, int64_t length) {
  return d2i_PublicKey(EVP_PKEY_RSA, key, cursor, length);
}

// The passphrase as OpenSSL takes it.
class Passphrase {
 public:
  explicit Passphrase(const SecretBytes* bytes) : bytes_(bytes) {}

  const char* data() const { return size() == 0 ? "" : AsText(*bytes_).data(); }
  int size() const { return bytes_ == nullptr ? 0 : static_cast<int>(bytes_->size()); }

  absl::Status Rejected() const {
    if (bytes_ == nullptr)
      return Invalid("it is encrypted; give its passphrase with --passphrase-file");
    return Invalid("the passphrase is wrong, or the file is damaged");
  }

 private:
  const SecretBytes* bytes_;
};

// DES, RC2 and RC4 live in a module that may be absent. Few keys need it.
void TryLoadingOldCiphers() {
  static const Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload> module(
      OSSL_PROVIDER_try_load(nullptr, "legacy", /*retain_fallbacks=*/1));
}

std::vector<BigInt> NumberedList(const EVP_PKEY& key, std::string_view prefix) {
  std::vector<BigInt> list;
  while (true) {
    BigInt number = OpenSslNumber(key, absl::StrCat(prefix, list.size() + 1));
    if (number == 0) return list;
    list.push_back(std::move(number));
  }
}

absl::StatusOr<Keys> FromPublic(const EVP_PKEY* key, bool from_certificate = false) {
  if (key == nullptr) return Invalid("its key is malformed, or is not an RSA key");
  RNSIGN_ASSIGN(PublicKey public_key, PublicKey::FromOpenSsl(*key));
  return Keys{{.public_key = std::move(public_key), .from_certificate = from_certificate}};
}

absl::StatusOr<Keys> FromPrivate(const EvpKey& key) {
  RNSIGN_ASSIGN(Keys keys, FromPublic(key.get()));
  keys[0].private_numbers = {.d = OpenSslNumber(*key, OSSL_PKEY_PARAM_RSA_D),
                             .primes = NumberedList(*key, OSSL_PKEY_PARAM_RSA_FACTOR),
                             .exponents = NumberedList(*key, OSSL_PKEY_PARAM_RSA_EXPONENT),
                             .coefficients = NumberedList(*key, OSSL_PKEY_PARAM_RSA_COEFFICIENT)};
  return keys;
}

absl::StatusOr<Keys> FromEncryptedPkcs8(const X509_SIG& encrypted, const Passphrase& passphrase) {
  TryLoadingOldCiphers();
  Pkcs8 info(PKCS8_decrypt(&encrypted, passphrase.data(), passphrase.size()));
  // PKCS#12 has two spellings of "no passphrase".
  if (!info && passphrase.size() == 0) info.reset(PKCS8_decrypt(&encrypted, nullptr, 0));
  if (!info) return passphrase.Rejected();
  return FromPrivate(EvpKey(EVP_PKCS82PKEY(info.get())));
}

absl::Status AppendBaggedKeys(const STACK_OF(PKCS12_SAFEBAG) * bags, const Passphrase& passphrase,
                              Keys& keys) {
  for (int i = 0; i < sk_PKCS12_SAFEBAG_num(bags); ++i) {
    const PKCS12_SAFEBAG* bag = sk_PKCS12_SAFEBAG_value(bags, i);
    Keys found;
    if (const auto* encrypted = PKCS12_SAFEBAG_get0_pkcs8(bag)) {
      RNSIGN_ASSIGN(found, FromEncryptedPkcs8(*encrypted, passphrase));
    } else if (const auto* plain = PKCS12_SAFEBAG_get0_p8inf(bag)) {
      RNSIGN_ASSIGN(found, FromPrivate(EvpKey(EVP_PKCS82PKEY(plain))));
    }
    keys.insert(keys.end(), found.begin(), found.end());
  }
  return absl::OkStatus();
}

// Goes for the key bags alone, so certificates under a cipher that is not at hand do no harm.
absl::StatusOr<Keys> FromPkcs12(const PKCS12& bundle, const Passphrase& passphrase) {
  TryLoadingOldCiphers();
  STACK_OF(PKCS7)* safes = PKCS12_unpack_authsafes(&bundle);
  const absl::Cleanup free_safes = [&] { sk_PKCS7_pop_free(safes, PKCS7_free); };
  Keys keys;
  bool opened_all = true;
  for (int i = 0; i < sk_PKCS7_num(safes); ++i) {
    PKCS7* safe = sk_PKCS7_value(safes, i);
    auto* bags = PKCS7_type_is_data(safe)
                     ? PKCS12_unpack_p7data(safe)
                     : PKCS12_unpack_p7encdata(safe, passphrase.data(), passphrase.size());
    const absl::Cleanup free_bags = [&] { sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free); };
    opened_all &= bags != nullptr;
    RNSIGN_TRY(AppendBaggedKeys(bags, passphrase, keys));
  }
  if (!keys.empty()) return keys;
  if (!opened_all) return passphrase.Rejected();
  return Invalid("the PKCS#12 file holds only certificates, and no private key");
}

// OpenSSL's traditional encryption, announced by a DEK-Info header.
absl::StatusOr<Keys> FromEncryptedPem(std::string_view dek_info, SecretBytes body,
                                      Passphrase passphrase) {
  TryLoadingOldCiphers();
  std::string headers = absl::StrCat("Proc-Type: 4,ENCRYPTED\nDEK-Info: ", dek_info, "\n");
  EVP_CIPHER_INFO cipher;
  if (PEM_get_EVP_CIPHER_INFO(headers.data(), &cipher) != 1)
    return Invalid("its DEK-Info header is malformed or names an unknown cipher");
  const auto supply = [](char* buffer, int capacity, int /*writing*/, void* context) {
    const auto& given = *static_cast<const Passphrase*>(context);
    const int size = std::min(given.size(), capacity);
    std::copy_n(given.data(), size, buffer);
    return size;
  };
  auto length = static_cast<int64_t>(body.size());
  if (PEM_do_header(&cipher, body.data(), &length, supply, &passphrase) == 1) {
    body.resize(length);
    if (const auto key = Parse<d2i_AutoPrivateKey, EVP_PKEY_free>(body)) return FromPrivate(key);
  }
  return passphrase.Rejected();
}

}  // namespace

absl::StatusOr<Keys> DecodeDerKey(const ArmoredObject& object, const SecretBytes* passphrase) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  if (absl::StrContains(object.label, "OPENSSH")) {
    return Invalid(
        "it is in OpenSSH's format; convert a copy with `ssh-keygen -p -m PKCS8 -f FILE`");
  }
  RNSIGN_TRY(object.der.status());
  const SecretBytes& der = *object.der;
  const Passphrase phrase(passphrase);

  if (!object.dek_info.empty()) return FromEncryptedPem(object.dek_info, der, phrase);
  if (const auto encrypted = Parse<d2i_X509_SIG, X509_SIG_free>(der))
    return FromEncryptedPkcs8(*encrypted, phrase);
  if (const auto bundle = Parse<d2i_PKCS12, PKCS12_free>(der)) return FromPkcs12(*bundle, phrase);
  if (const auto certificate = Parse<d2i_X509, X509_free>(der))
    return FromPublic(X509_get0_pubkey(certificate.get()), /*from_certificate=*/true);
  if (const auto key = Parse<d2i_PUBKEY, EVP_PKEY_free>(der)) return FromPublic(key.get());
  if (const auto key = Parse<DecodePkcs1PublicKey, EVP_PKEY_free>(der))
    return FromPublic(key.get());
  if (const auto key = Parse<d2i_AutoPrivateKey, EVP_PKEY_free>(der)) return FromPrivate(key);
  if (Parse<d2i_X509_REQ, X509_REQ_free>(der))
    return Invalid("it is a certificate request, not a key");
  return Invalid("it is damaged, or is not an RSA key");
}

}  // namespace rnsign
