#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pkcs12.h>
#include <openssl/x509.h>

#include <optional>

#include "core/keys/decrypter.h"
#include "core/keys/key_material.h"

namespace rnsign {
namespace {

using Keys = std::vector<KeyMaterial>;

template <auto kDecode, auto kFree>
auto Parse(ByteView der) {
  const uint8_t* cursor = der.data();
  auto* object = kDecode(nullptr, &cursor, static_cast<int64_t>(der.size()));
  return Owned<std::remove_pointer_t<decltype(object)>, kFree>(object);
}

EVP_PKEY* DecodePkcs1PublicKey(EVP_PKEY** key, const uint8_t** cursor, int64_t length) {
  return d2i_PublicKey(EVP_PKEY_RSA, key, cursor, length);
}

void FreeBags(STACK_OF(PKCS12_SAFEBAG) * bags) {
  sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
}
using Bags = Owned<STACK_OF(PKCS12_SAFEBAG), FreeBags>;

Bags ParseBags(ByteView der) {
  const uint8_t* cursor = der.data();
  return Bags(reinterpret_cast<STACK_OF(PKCS12_SAFEBAG)*>(
      ASN1_item_d2i(nullptr, &cursor, std::ssize(der), ASN1_ITEM_rptr(PKCS12_SAFEBAGS))));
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

absl::StatusOr<Keys> FromPkcs8(const PKCS8_PRIV_KEY_INFO& info) {
  // To decode one of these, OpenSSL exponentiates with numbers of whatever size the file gives.
  const ASN1_OBJECT* algorithm = nullptr;
  PKCS8_pkey_get0(&algorithm, nullptr, nullptr, nullptr, &info);
  const int type = EVP_PKEY_type(OBJ_obj2nid(algorithm));
  if (type == EVP_PKEY_DSA || type == EVP_PKEY_DH || type == EVP_PKEY_DHX) {
    return Invalid("its key is of type ", type == EVP_PKEY_DSA ? "DSA" : "DH",
                   ", and an RSA key is needed");
  }
  return FromPrivate(EvpKey(EVP_PKCS82PKEY(&info)));
}

// Gives nothing if `der` is not an unencrypted private key.
std::optional<absl::StatusOr<Keys>> FromPlainKey(ByteView der) {
  if (const auto info = Parse<d2i_PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>(der))
    return FromPkcs8(*info);
  if (const auto key = Parse<d2i_AutoPrivateKey, EVP_PKEY_free>(der)) return FromPrivate(key);
  return std::nullopt;
}

absl::StatusOr<Keys> FromEncryptedPkcs8(const X509_SIG& encrypted, Decrypter& decrypter) {
  const X509_ALGOR* algorithm = nullptr;
  const ASN1_OCTET_STRING* ciphertext = nullptr;
  X509_SIG_get0(&encrypted, &algorithm, &ciphertext);
  std::optional<absl::StatusOr<Keys>> keys;
  RNSIGN_TRY(decrypter.Open(*algorithm, *ciphertext,
                            [&](ByteView der) { return (keys = FromPlainKey(der)).has_value(); }));
  return *std::move(keys);
}

// OpenSSL's traditional encryption, announced by a DEK-Info header.
absl::StatusOr<Keys> FromEncryptedPem(const ArmoredObject& object, Decrypter& decrypter) {
  std::optional<absl::StatusOr<Keys>> keys;
  RNSIGN_TRY(decrypter.OpenPem(object.dek_info, *object.der, [&](ByteView der) {
    return (keys = FromPlainKey(der)).has_value();
  }));
  return *std::move(keys);
}

absl::Status DamagedPkcs12() {
  return Invalid("the PKCS#12 file is damaged, or is protected by a key and not by a passphrase");
}

absl::StatusOr<Bags> OpenSafe(PKCS7& safe, Decrypter& decrypter) {
  Bags bags;
  if (PKCS7_type_is_data(&safe)) {
    bags.reset(PKCS12_unpack_p7data(&safe));
  } else if (PKCS7_type_is_encrypted(&safe) && safe.d.encrypted != nullptr) {
    const PKCS7_ENC_CONTENT& content = *safe.d.encrypted->enc_data;
    if (content.enc_data == nullptr) return DamagedPkcs12();
    RNSIGN_TRY(decrypter.Open(*content.algorithm, *content.enc_data,
                              [&](ByteView der) { return (bags = ParseBags(der)) != nullptr; }));
  }
  if (!bags) return DamagedPkcs12();
  return bags;
}

absl::Status AppendBaggedKeys(const Bags& bags, Decrypter& decrypter, Keys& keys) {
  for (int i = 0; i < sk_PKCS12_SAFEBAG_num(bags.get()); ++i) {
    const PKCS12_SAFEBAG* bag = sk_PKCS12_SAFEBAG_value(bags.get(), i);
    Keys found;
    if (const auto* encrypted = PKCS12_SAFEBAG_get0_pkcs8(bag)) {
      RNSIGN_ASSIGN(found, FromEncryptedPkcs8(*encrypted, decrypter));
    } else if (const auto* plain = PKCS12_SAFEBAG_get0_p8inf(bag)) {
      RNSIGN_ASSIGN(found, FromPkcs8(*plain));
    }
    keys.insert(keys.end(), found.begin(), found.end());
  }
  return absl::OkStatus();
}

// Goes for the key bags alone, so certificates under a cipher that is not at hand do no harm. The
// MAC, which has a key derivation of its own, is not checked: the key's numbers are.
absl::StatusOr<Keys> FromPkcs12(const PKCS12& bundle, Decrypter& decrypter) {
  STACK_OF(PKCS7)* safes = PKCS12_unpack_authsafes(&bundle);
  if (safes == nullptr) return DamagedPkcs12();
  const absl::Cleanup free_safes = [&] { sk_PKCS7_pop_free(safes, PKCS7_free); };
  Keys keys;
  absl::Status first_error;
  for (int i = 0; i < sk_PKCS7_num(safes); ++i) {
    const absl::StatusOr<Bags> bags = OpenSafe(*sk_PKCS7_value(safes, i), decrypter);
    first_error.Update(bags.status());
    if (bags.ok()) RNSIGN_TRY(AppendBaggedKeys(*bags, decrypter, keys));
  }
  if (!keys.empty()) return keys;
  RNSIGN_TRY(first_error);
  return Invalid("the PKCS#12 file holds only certificates, and no private key");
}

}  // namespace

absl::StatusOr<Keys> DecodeDerKey(const ArmoredObject& object, Decrypter& decrypter) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  if (absl::StrContains(object.label, "OPENSSH")) {
    return Invalid(
        "it is in OpenSSH's format; convert a copy with `ssh-keygen -p -m PKCS8 -f FILE`");
  }
  RNSIGN_TRY(object.der.status());
  const SecretBytes& der = *object.der;

  if (!object.dek_info.empty()) return FromEncryptedPem(object, decrypter);
  if (const auto encrypted = Parse<d2i_X509_SIG, X509_SIG_free>(der))
    return FromEncryptedPkcs8(*encrypted, decrypter);
  if (const auto bundle = Parse<d2i_PKCS12, PKCS12_free>(der))
    return FromPkcs12(*bundle, decrypter);
  if (const auto certificate = Parse<d2i_X509, X509_free>(der))
    return FromPublic(X509_get0_pubkey(certificate.get()), /*from_certificate=*/true);
  if (const auto key = Parse<d2i_PUBKEY, EVP_PKEY_free>(der)) return FromPublic(key.get());
  if (const auto key = Parse<DecodePkcs1PublicKey, EVP_PKEY_free>(der))
    return FromPublic(key.get());
  if (auto keys = FromPlainKey(der)) return *std::move(keys);
  if (Parse<d2i_X509_REQ, X509_REQ_free>(der))
    return Invalid("it is a certificate request, not a key");
  return Invalid("it is damaged, or is not an RSA key");
}

}  // namespace rnsign
