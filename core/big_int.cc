#include "core/big_int.h"

namespace rnsign {

BigInt Mod(const BigInt& value, const BigInt& modulus) {
  BigInt result;
  mpz_mod(result.get_mpz_t(), value.get_mpz_t(), modulus.get_mpz_t());
  return result;
}

uint32_t ModWord(const BigInt& value, uint32_t modulus) {
  return static_cast<uint32_t>(mpz_fdiv_ui(value.get_mpz_t(), modulus));
}

BigInt Inverse(const BigInt& value, const BigInt& modulus) {
  BigInt result;
  RNSIGN_CHECK(mpz_invert(result.get_mpz_t(), value.get_mpz_t(), modulus.get_mpz_t()) != 0);
  return result;
}

BigInt PowMod(const BigInt& base, const BigInt& exponent, const BigInt& modulus) {
  BigInt result;
  mpz_powm_sec(result.get_mpz_t(), base.get_mpz_t(), exponent.get_mpz_t(), modulus.get_mpz_t());
  return result;
}

BigInt FromBigEndian(ByteView bytes) {
  BigInt value;
  mpz_import(value.get_mpz_t(), bytes.size(), 1, 1, 0, 0, bytes.data());
  return value;
}

void ToBigEndian(const BigInt& value, MutableByteView bytes) {
  ToWords(value, bytes);
  std::ranges::reverse(bytes);
}

}  // namespace rnsign
