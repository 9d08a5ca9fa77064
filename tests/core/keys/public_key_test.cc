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

}  // namespace
}  // namespace rnsign::testing
