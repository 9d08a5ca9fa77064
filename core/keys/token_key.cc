#include "core/keys/token_key.h"

#include <openssl/x509.h>

#include <array>

namespace rnsign {
namespace {

// OpenSSL would put a NULL after each hash. The RFC's keys have none, and a key's ID is a hash of
// these very bytes.
// clang-format off
constexpr auto kPssParameters = std::to_array<uint8_t>({
    0x30, 0x30,
    // The hash is SHA-384.
    0xa0, 0x0d, 0x30, 0x0b, 0x06, 0x09, 0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x02, 0x02,
    // The mask is MGF1 with SHA-384.
    0xa1, 0x1a, 0x30, 0x18, 0x06, 0x09, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x01, 0x08,
                0x30, 0x0b, 0x06, 0x09, 0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x02, 0x02,
    // The salt has 48 bytes.
    0xa2, 0x03, 0x02, 0x01, 0x30});
// clang-format on

}  // namespace

absl::StatusOr<std::string> TokenKey(const PublicKey& key) {
  RNSIGN_TRY(Annotate(key.Allows(kTokenAlgorithm), "Privacy Pass needs PS384"));
  const std::string der = key.Der();
  const uint8_t* cursor = AsBytes(der).data();
  const Owned<X509_PUBKEY, X509_PUBKEY_free> info(
      d2i_X509_PUBKEY(nullptr, &cursor, std::ssize(der)));
  X509_ALGOR* algorithm = nullptr;
  RNSIGN_CHECK(info && X509_PUBKEY_get0_param(nullptr, nullptr, nullptr, &algorithm, info.get()));

  ASN1_STRING* parameters = ASN1_STRING_type_new(V_ASN1_SEQUENCE);  // `algorithm` takes it over.
  RNSIGN_CHECK(ASN1_STRING_set(parameters, kPssParameters.data(), kPssParameters.size()) == 1);
  RNSIGN_CHECK(
      X509_ALGOR_set0(algorithm, OBJ_nid2obj(NID_rsassaPss), V_ASN1_SEQUENCE, parameters) == 1);
  return WrittenBy<std::string>(
      [&](BIO* out) { RNSIGN_CHECK(i2d_X509_PUBKEY_bio(out, info.get()) == 1); });
}

}  // namespace rnsign
