#include "core/keys/public_key.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>

#include "core/hash.h"
#include "core/padding.h"
#include "core/secret.h"

namespace rnsign {
namespace {

absl::Status CheckNumbers(const BigInt& modulus, const BigInt& exponent) {
  const size_t bits = BitLength(modulus);
  if (bits < kMinModulusBits)
    return Invalid("its modulus has only ", bits, " bits; use a key of 2048 bits or more");
  if (bits > kMaxModulusBits) {
    return Invalid("its modulus has ", bits, " bits; the limit is ", kMaxModulusBits);
  }
  if (modulus % 2 == 0) return Invalid("the key is inconsistent: its modulus is even");
  if (exponent < 3 || exponent > kMaxPublicExponent || exponent % 2 == 0)
    return Invalid("its public exponent must be odd and between 3 and 2^33");
  return absl::OkStatus();
}

// A key with the id-RSASSA-PSS identifier may also fix its hashes and least salt length. OpenSSL
// refuses to set up whatever such a key forbids.
bool KeyPermits(EVP_PKEY& key, Algorithm algorithm) {
  if (EVP_PKEY_is_a(&key, "RSA") == 1) return true;
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_pkey(nullptr, &key, nullptr));
  const bool permitted =
      context && EVP_PKEY_verify_init(context.get()) == 1 && SelectAlgorithm(*context, algorithm);
  ERR_clear_error();
  return permitted;
}

}  // namespace

BigInt OpenSslNumber(const EVP_PKEY& key, const std::string& name) {
  BIGNUM* found = nullptr;
  EVP_PKEY_get_bn_param(&key, name.c_str(), &found);
  const Owned<BIGNUM, BN_clear_free> number(found);
  if (!number) return 0;
  SecretBytes bytes(BN_num_bytes(number.get()));
  BN_bn2bin(number.get(), bytes.data());
  return FromBigEndian(bytes);
}

bool SelectAlgorithm(EVP_PKEY_CTX& context, Algorithm algorithm) {
  const AlgorithmInfo& info = Describe(algorithm);
  const EVP_MD* hash = EVP_get_digestbyname(Describe(info.hash).name);
  const bool pss = info.padding == Padding::kPss;
  return EVP_PKEY_CTX_set_rsa_padding(&context, pss ? RSA_PKCS1_PSS_PADDING : RSA_PKCS1_PADDING) >
             0 &&
         EVP_PKEY_CTX_set_signature_md(&context, hash) > 0 &&
         (!pss || (EVP_PKEY_CTX_set_rsa_mgf1_md(&context, hash) > 0 &&
                   EVP_PKEY_CTX_set_rsa_pss_saltlen(&context, EVP_MD_get_size(hash)) > 0));
}

absl::StatusOr<PublicKey> PublicKey::FromNumbers(const BigInt& modulus, const BigInt& exponent,
                                                 JwkLabels labels) {
  RNSIGN_TRY(CheckNumbers(modulus, exponent));
  std::vector<uint64_t> n(CeilDiv(BitLength(modulus), 64));
  ToWords(modulus, n);
  uint64_t e = exponent.get_ui();
  std::array parameters = {
      OSSL_PARAM_construct_BN(OSSL_PKEY_PARAM_RSA_N, reinterpret_cast<uint8_t*>(n.data()),
                              8 * n.size()),
      OSSL_PARAM_construct_uint64(OSSL_PKEY_PARAM_RSA_E, &e), OSSL_PARAM_construct_end()};
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr));
  EVP_PKEY* key = nullptr;
  RNSIGN_CHECK(EVP_PKEY_fromdata_init(context.get()) == 1);
  RNSIGN_CHECK(EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.data()) == 1);
  RNSIGN_ASSIGN(PublicKey result, FromOpenSsl(*EvpKey(key)));
  result.labels_ = std::move(labels);
  return result;
}

absl::StatusOr<PublicKey> PublicKey::FromOpenSsl(const EVP_PKEY& key) {
  if (EVP_PKEY_is_a(&key, "RSA") != 1 && EVP_PKEY_is_a(&key, "RSA-PSS") != 1) {
    const char* type = EVP_PKEY_get0_type_name(&key);
    return Invalid("its key is of type ", type != nullptr ? type : "unknown",
                   ", and an RSA key is needed");
  }
  PublicKey result;
  result.modulus_ = OpenSslNumber(key, OSSL_PKEY_PARAM_RSA_N);
  const BigInt exponent = OpenSslNumber(key, OSSL_PKEY_PARAM_RSA_E);
  RNSIGN_TRY(CheckNumbers(result.modulus_, exponent));
  result.exponent_ = exponent.get_ui();

  // A trip through SubjectPublicKeyInfo leaves the private half behind.
  uint8_t* der = nullptr;
  const int length = i2d_PUBKEY(&key, &der);
  const uint8_t* cursor = der;
  result.key_ = EvpKey(length > 0 ? d2i_PUBKEY(nullptr, &cursor, length) : nullptr);
  OPENSSL_free(der);
  if (!result.key_) return Invalid("its public half is malformed");

  for (const AlgorithmInfo& info : kAlgorithms) {
    if (PaddingFits(info.algorithm, result.bits()) && KeyPermits(*result.key_, info.algorithm)) {
      result.algorithms_.push_back(info.algorithm);
    }
  }
  if (result.algorithms_.empty())
    return Invalid("its PSS parameters allow none of PS256, PS384 and PS512");
  return result;
}

absl::Status PublicKey::Allows(Algorithm algorithm) const {
  if (std::ranges::count(algorithms_, algorithm) != 0) return absl::OkStatus();
  return Invalid(PaddingFits(algorithm, bits()) ? "the key is restricted to PSS and cannot use "
                                                : "the key is too small for ",
                 Describe(algorithm).name, "; use ", JoinNames(algorithms_, " or "));
}

std::string PublicKey::Pem() const {
  return WrittenBy<std::string>(
      [&](BIO* out) { RNSIGN_CHECK(PEM_write_bio_PUBKEY(out, key_.get()) == 1); });
}

std::string PublicKey::Der() const {
  return WrittenBy<std::string>(
      [&](BIO* out) { RNSIGN_CHECK(i2d_PUBKEY_bio(out, key_.get()) == 1); });
}

bool PublicKey::Recovers(ByteView signature, ByteView input) const {
  const BigInt s = FromBigEndian(signature);
  BigInt power;
  mpz_powm_ui(power.get_mpz_t(), s.get_mpz_t(), exponent_, modulus_.get_mpz_t());
  return s < modulus_ && power == FromBigEndian(input);
}

bool PublicKey::Verifies(Algorithm algorithm, ByteView digest, ByteView signature) const {
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_pkey(nullptr, key_.get(), nullptr));
  const bool valid = signature.size() == bytes() && context &&
                     EVP_PKEY_verify_init(context.get()) == 1 &&
                     SelectAlgorithm(*context, algorithm) &&
                     EVP_PKEY_verify(context.get(), signature.data(), signature.size(),
                                     digest.data(), digest.size()) == 1;
  ERR_clear_error();
  return valid;
}

}  // namespace rnsign
