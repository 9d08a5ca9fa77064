#include "bench/pkcs11/softhsm.h"

#include <absl/strings/str_format.h>
#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <unistd.h>

#include <deque>

#include "core/file.h"
#include "core/keys/public_key.h"

namespace rnsign::bench {
namespace {

constexpr std::string_view kSettings =
    "directories.tokendir = tokens\nobjectstore.backend = file\nlog.level = ERROR\n";

constexpr std::array<std::pair<CK_ATTRIBUTE_TYPE, const char*>, 8> kNumbers = {
    {{CKA_MODULUS, OSSL_PKEY_PARAM_RSA_N},
     {CKA_PUBLIC_EXPONENT, OSSL_PKEY_PARAM_RSA_E},
     {CKA_PRIVATE_EXPONENT, OSSL_PKEY_PARAM_RSA_D},
     {CKA_PRIME_1, OSSL_PKEY_PARAM_RSA_FACTOR1},
     {CKA_PRIME_2, OSSL_PKEY_PARAM_RSA_FACTOR2},
     {CKA_EXPONENT_1, OSSL_PKEY_PARAM_RSA_EXPONENT1},
     {CKA_EXPONENT_2, OSSL_PKEY_PARAM_RSA_EXPONENT2},
     {CKA_COEFFICIENT, OSSL_PKEY_PARAM_RSA_COEFFICIENT1}}};

absl::StatusOr<std::string> DescribeSoftHsm(const Module& module) {
  CK_INFO info{};
  RNSIGN_TRY_PKCS11(module, C_GetInfo, &info);
  if (!AsText(info.manufacturerID).starts_with("SoftHSM ")) return Invalid("it is not SoftHSM");
  const auto version =
      reinterpret_cast<decltype(&OpenSSL_version)>(module.Symbol("OpenSSL_version"));
  return absl::StrFormat("version %d.%d on %s, with the key as a public session object",
                         info.libraryVersion.major, info.libraryVersion.minor,
                         version != nullptr ? version(OPENSSL_VERSION) : "no libcrypto");
}

// Gives a session in which the user has logged in.
absl::StatusOr<CK_SESSION_HANDLE> MakeToken(const Module& module) {
  CK_BYTE* const pin = InputBytes(Module::kPin);
  const std::string label(sizeof(CK_TOKEN_INFO::label), ' ');
  RNSIGN_ASSIGN(const CK_SLOT_ID slot, module.Slot());
  RNSIGN_TRY_PKCS11(module, C_InitToken, slot, pin, Module::kPin.size(), InputBytes(label));
  RNSIGN_ASSIGN(const CK_SESSION_HANDLE session, module.OpenSession(CKF_RW_SESSION));
  RNSIGN_TRY(module.LogIn(session, CKU_SO));
  RNSIGN_TRY_PKCS11(module, C_InitPIN, session, pin, Module::kPin.size());
  RNSIGN_TRY_PKCS11(module, C_Logout, session);
  RNSIGN_TRY(module.LogIn(session, CKU_USER));
  return session;
}

// As the kind of object with which SoftHSM is fastest. For each signature it would check a token
// object's file for changes, and decrypt a private object's numbers.
absl::Status ImportKey(const Module& module, CK_SESSION_HANDLE session, ByteView key_file) {
  const Owned<BIO, BIO_free> pem(
      BIO_new_mem_buf(key_file.data(), static_cast<int>(key_file.size())));
  const EvpKey key(PEM_read_bio_PrivateKey(pem.get(), nullptr, nullptr, nullptr));
  RNSIGN_CHECK(key != nullptr);
  CK_OBJECT_CLASS kind = CKO_PRIVATE_KEY;
  CK_KEY_TYPE type = CKK_RSA;
  CK_BBOOL yes = CK_TRUE, no = CK_FALSE;
  std::vector<CK_ATTRIBUTE> attributes = {
      {CKA_CLASS, &kind, sizeof kind},
      {CKA_KEY_TYPE, &type, sizeof type},
      {CKA_LABEL, InputBytes(Module::kKeyLabel), Module::kKeyLabel.size()},
      {CKA_SIGN, &yes, sizeof yes},
      {CKA_TOKEN, &no, sizeof no},
      {CKA_PRIVATE, &no, sizeof no}};
  std::deque<std::vector<uint8_t>> numbers;
  for (const auto& [attribute, name] : kNumbers) {
    const BigInt number = OpenSslNumber(*key, name);
    std::vector<uint8_t>& bytes = numbers.emplace_back(CeilDiv(BitLength(number), 8));
    ToBigEndian(number, bytes);
    attributes.push_back({attribute, bytes.data(), bytes.size()});
  }
  CK_OBJECT_HANDLE object = CK_INVALID_HANDLE;
  RNSIGN_TRY_PKCS11(module, C_CreateObject, session, attributes.data(), attributes.size(), &object);
  return absl::OkStatus();
}

}  // namespace

std::string InstalledSoftHsm() {
  for (const char* path : {"/usr/lib/softhsm/libsofthsm2.so", "/usr/lib64/pkcs11/libsofthsm2.so"}) {
    if (access(path, F_OK) == 0) return path;
  }
  return "";
}

absl::StatusOr<std::string> SetUpSoftHsm(Module& module, ByteView key_file) {
  RNSIGN_TRY(File::CreateFolder("tokens").status());
  RNSIGN_TRY(CreateSecretFile("softhsm2.conf", AsBytes(kSettings)));
  setenv("SOFTHSM2_CONF", "softhsm2.conf", /*replace=*/1);
  RNSIGN_TRY(module.Initialize());
  // This comes first, because making a token would erase one of any other module.
  RNSIGN_ASSIGN(std::string description, DescribeSoftHsm(module));
  RNSIGN_ASSIGN(const CK_SESSION_HANDLE session, MakeToken(module));
  RNSIGN_TRY(ImportKey(module, session, key_file));
  return description;
}

}  // namespace rnsign::bench
