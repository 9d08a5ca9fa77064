// The two functions of Intel's crypto_mb that rnsign-bench calls, made of GMP, so that a CPU
// without IFMA can test the calls.
#include "core/big_int.h"

namespace {

using rnsign::BigInt;

constexpr size_t kLanes = 8;

BigInt Number(const uint64_t* words, int bits) {
  return rnsign::FromWords(std::span(words, bits / 64));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are Intel's.
extern "C" uint32_t mbx_rsa_private_crt_mb8(const uint8_t* const* from, uint8_t* const* to,
                                            const uint64_t* const* p, const uint64_t* const* q,
                                            const uint64_t* const* dp, const uint64_t* const* dq,
                                            const uint64_t* const* q_inverse, int bits,
                                            const void* /*method*/, void* /*buffer*/) {
  const size_t bytes = bits / 8;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const auto half = [&](const uint64_t* const* lanes) { return Number(lanes[lane], bits / 2); };
    const BigInt input = rnsign::FromBigEndian({from[lane], bytes});
    const BigInt mod_p = rnsign::PowMod(input, half(dp), half(p));
    const BigInt mod_q = rnsign::PowMod(input, half(dq), half(q));
    const BigInt lift = rnsign::Mod((mod_p - mod_q) * half(q_inverse), half(p));
    rnsign::ToBigEndian(mod_q + lift * half(q), {to[lane], bytes});
  }
  return 0;
}

extern "C" uint32_t mbx_rsa_public_mb8(const uint8_t* const* from, uint8_t* const* to,
                                       const uint64_t* const* n, int bits, const void* /*method*/,
                                       void* /*buffer*/) {
  const size_t bytes = bits / 8;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const BigInt signature = rnsign::FromBigEndian({from[lane], bytes});
    rnsign::ToBigEndian(rnsign::PowMod(signature, 65537, Number(n[lane], bits)), {to[lane], bytes});
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
