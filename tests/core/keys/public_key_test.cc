#include "core/keys/public_key.h"

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

TEST_CASE("Only the signature that is below the modulus recovers its input", "[core]") {
  // One bit short, so that s + n fits as many bytes.
  const PublicKey key = DataKey("modulus-2047.pem").public_key();
  const BigInt s = Random().Below(key.modulus());
  const auto recovers = [&](const BigInt& candidate) {
    Bytes signature(key.bytes()), input(key.bytes());
    ToBigEndian(candidate, signature);
    ToBigEndian(PowMod(s, key.exponent(), key.modulus()), input);
    return key.Recovers(signature, input);
  };
  CHECK(recovers(s));
  CHECK_FALSE(recovers(s + 1));
  CHECK_FALSE(recovers(s + key.modulus()));
}

TEST_CASE("Numbers that cannot be an RSA key are refused with the cause", "[core]") {
  const BigInt n = DataKey("pkcs1.pem").public_key().modulus();
  CHECK(Mentions(PublicKey::FromNumbers(n + 1, 65537).status(), "modulus is even"));
  for (const BigInt& e : {BigInt(1), BigInt(65536), BigInt(kMaxPublicExponent + 1)})
    CHECK(Mentions(PublicKey::FromNumbers(n, e).status(), "public exponent"));
  CHECK(PublicKey::FromNumbers(n, kMaxPublicExponent - 1).ok());
}

}  // namespace
}  // namespace rnsign::testing
