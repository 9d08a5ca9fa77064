#include "core/keys/encryption_scheme.h"

#include <absl/strings/str_format.h>
#include <openssl/provider.h>

#include <array>
#include <cmath>

#include "core/text.h"

namespace rnsign {
namespace {

absl::Status UnknownPart(std::string_view part, std::string_view name) {
  return NeedsConverting(absl::StrCat("it is encrypted with the ", part, " ", Quote(name),
                                      ", which rnsign does not have"));
}

absl::Status DamagedParameters() {
  return Invalid("the parameters of its encryption are damaged; restore it from a copy");
}

// DES, RC2, RC4 and PBES1 live in a module that may be absent. Few keys need it.
void TryLoadingOldCiphers() {
  // PBES1 finds its hash only in a provider that was started before its own.
  [[maybe_unused]] static const int started = OSSL_PROVIDER_available(nullptr, "default");
  static const Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload> module(
      OSSL_PROVIDER_try_load(nullptr, "legacy", /*retain_fallbacks=*/1));
}

template <class Parameters, auto kFree>
Owned<Parameters, kFree> Unpack(const ASN1_ITEM* type, const X509_ALGOR& algorithm) {
  return Owned<Parameters, kFree>(
      static_cast<Parameters*>(ASN1_TYPE_unpack_sequence(type, algorithm.parameter)));
}

// Gives: the largest value for any that is larger, and so beyond every limit.
absl::StatusOr<uint64_t> ReadCount(const ASN1_INTEGER* integer) {
  if (ASN1_STRING_type(integer) == V_ASN1_NEG_INTEGER) return DamagedParameters();
  uint64_t count = 0;
  return ASN1_INTEGER_get_uint64(&count, integer) == 1 ? count : UINT64_MAX;
}

absl::StatusOr<EncryptionScheme> Iterated(std::string_view name, const ASN1_INTEGER* iterations) {
  RNSIGN_ASSIGN(const uint64_t count, ReadCount(iterations));
  return EncryptionScheme{.derivation = absl::StrCat(name, " with ", count, " iterations"),
                          .rounds = static_cast<double>(count)};
}

// `hash` and `cipher` below are OpenSSL's numbers for them.
bool HasHash(int hash) {
  return Owned<EVP_MD, EVP_MD_free>(EVP_MD_fetch(nullptr, OBJ_nid2sn(hash), nullptr)) != nullptr;
}

absl::StatusOr<EncryptionScheme> ReadPbkdf2(const X509_ALGOR& function) {
  const auto given = Unpack<PBKDF2PARAM, PBKDF2PARAM_free>(ASN1_ITEM_rptr(PBKDF2PARAM), function);
  if (!given) return DamagedParameters();
  if (const X509_ALGOR* prf = given->prf) {
    int hash = NID_undef;
    EVP_PBE_find(EVP_PBE_TYPE_PRF, OBJ_obj2nid(prf->algorithm), nullptr, &hash, nullptr);
    if (!HasHash(hash)) return UnknownPart("hash", AlgorithmName(*prf));
  }
  return Iterated("PBKDF2", given->iter);
}

absl::StatusOr<EncryptionScheme> ReadScrypt(const X509_ALGOR& function) {
  const auto given =
      Unpack<SCRYPT_PARAMS, SCRYPT_PARAMS_free>(ASN1_ITEM_rptr(SCRYPT_PARAMS), function);
  if (!given) return DamagedParameters();
  const uint8_t* salt = ASN1_STRING_get0_data(given->salt);
  Scrypt scrypt{.salt = {salt, salt + ASN1_STRING_length(given->salt)}};
  RNSIGN_ASSIGN(scrypt.n, ReadCount(given->costParameter));
  RNSIGN_ASSIGN(scrypt.r, ReadCount(given->blockSize));
  RNSIGN_ASSIGN(scrypt.p, ReadCount(given->parallelizationParameter));
  return EncryptionScheme{.derivation = absl::StrFormat("scrypt with N = %d, r = %d, p = %d",
                                                        scrypt.n, scrypt.r, scrypt.p),
                          .rounds = scrypt.Rounds(),
                          .scrypt = std::move(scrypt)};
}

absl::StatusOr<EncryptionScheme> ReadPbes2(const X509_ALGOR& algorithm) {
  auto given = Unpack<PBE2PARAM, PBE2PARAM_free>(ASN1_ITEM_rptr(PBE2PARAM), algorithm);
  if (!given) return DamagedParameters();
  RNSIGN_TRY(FindCipher(AlgorithmName(*given->encryption)).status());
  const X509_ALGOR& function = *given->keyfunc;
  const int kind = OBJ_obj2nid(function.algorithm);
  if (kind != NID_id_pbkdf2 && kind != NID_id_scrypt)
    return UnknownPart("key derivation", AlgorithmName(function));
  RNSIGN_ASSIGN(EncryptionScheme scheme,
                kind == NID_id_scrypt ? ReadScrypt(function) : ReadPbkdf2(function));
  scheme.pbes2 = std::move(given);
  return scheme;
}

// In PBES1 and PKCS#12, one identifier stands for the derivation, its hash and the cipher.
absl::StatusOr<EncryptionScheme> ReadOldScheme(const X509_ALGOR& algorithm) {
  const std::string name = AlgorithmName(algorithm);
  int cipher = NID_undef, hash = NID_undef;
  EVP_PBE_find(EVP_PBE_TYPE_OUTER, OBJ_obj2nid(algorithm.algorithm), &cipher, &hash, nullptr);
  if (hash <= NID_undef || !HasHash(hash)) return UnknownPart("scheme", name);
  RNSIGN_TRY(FindCipher(OBJ_nid2sn(cipher)).status());
  const auto given = Unpack<PBEPARAM, PBEPARAM_free>(ASN1_ITEM_rptr(PBEPARAM), algorithm);
  if (!given) return DamagedParameters();
  return Iterated(name, given->iter);
}

}  // namespace

// A table of N blocks, the p blocks of input, and two to work in.
double Scrypt::Bytes() const {
  return 128 * static_cast<double>(r) * (static_cast<double>(n) + static_cast<double>(p) + 2);
}

// Besides its N rounds of mixing, each 128 bytes of input take four HMACs of the salt to make.
double Scrypt::Rounds() const {
  const double making = 8 + std::ceil(static_cast<double>(salt.size()) / 16);
  return (static_cast<double>(n) + making) * static_cast<double>(r) * static_cast<double>(p);
}

absl::StatusOr<EncryptionScheme> ReadEncryptionScheme(const X509_ALGOR& algorithm) {
  TryLoadingOldCiphers();
  return OBJ_obj2nid(algorithm.algorithm) == NID_pbes2 ? ReadPbes2(algorithm)
                                                       : ReadOldScheme(algorithm);
}

absl::StatusOr<Owned<EVP_CIPHER, EVP_CIPHER_free>> FindCipher(const std::string& name) {
  TryLoadingOldCiphers();
  Owned<EVP_CIPHER, EVP_CIPHER_free> cipher(EVP_CIPHER_fetch(nullptr, name.c_str(), nullptr));
  if (cipher) return cipher;
  if (EVP_get_cipherbyname(name.c_str()) == nullptr) return UnknownPart("cipher", name);
  return Invalid("it is encrypted with the cipher ", Quote(name),
                 ", which OpenSSL has not loaded; point OPENSSL_MODULES at the folder of its "
                 "legacy module, or encrypt the key with AES");
}

std::string AlgorithmName(const X509_ALGOR& algorithm) {
  std::array<char, 128> name{};
  OBJ_obj2txt(name.data(), name.size(), algorithm.algorithm, /*no_name=*/0);
  return name.data();
}

absl::Status NeedsConverting(std::string_view cause) {
  return Invalid(cause,
                 "; export the key from the tool that made it, and encrypt it with `openssl pkcs8 "
                 "-topk8 -iter 600000`");
}

}  // namespace rnsign
