#include "core/keys/decrypter.h"

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

EncryptionScheme UnderScrypt(uint64_t n, uint64_t r, uint64_t p, size_t salt_bytes = 16) {
  const Scrypt scrypt{.salt = Bytes(salt_bytes), .n = n, .r = r, .p = p};
  return {.rounds = scrypt.Rounds(), .scrypt = scrypt};
}

TEST_CASE("The derivations of a file share one limit", "[core]") {
  Decrypter decrypter(nullptr);
  CHECK(Mentions(decrypter.Admit({.rounds = 20'000'001}), "costs more than the limit of 20000000"));
  REQUIRE_OK(decrypter.Admit({.rounds = 19'999'999}));
  REQUIRE_OK(decrypter.Admit({.rounds = 1}));
  CHECK(Mentions(decrypter.Admit({.rounds = 1}), "and those before it"));
}

TEST_CASE("Scrypt is admitted up to N = 2^20 with r = 8", "[core]") {
  Decrypter decrypter(nullptr);
  CHECK(Mentions(decrypter.Admit(UnderScrypt(1 << 21, 8, 1)), "1025 MiB"));
  CHECK(Mentions(decrypter.Admit(UnderScrypt(1 << 20, 9, 1)), "1025 MiB"));
  CHECK(Mentions(decrypter.Admit(UnderScrypt(1 << 20, 8, 3)), "rounds"));
  CHECK(Mentions(decrypter.Admit(UnderScrypt(2, 8, 1000, /*salt_bytes=*/500'000)), "rounds"));
  REQUIRE_OK(decrypter.Admit(UnderScrypt(1 << 20, 8, 1)));
  REQUIRE_OK(decrypter.Admit(UnderScrypt(1 << 20, 8, 1)));
}

}  // namespace
}  // namespace rnsign::testing
