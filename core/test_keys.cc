#include "core/test_keys.h"

#include <algorithm>

#include "core/random.h"

namespace rnsign {
namespace {

// A patternless number of full length, moved up by `gap` to the next prime.
BigInt TestPrime(size_t bits, unsigned seed, unsigned gap) {
  BigInt noise;
  mpz_ui_pow_ui(noise.get_mpz_t(), seed, bits);
  return ((PowerOfTwo(bits) - 1 - noise % PowerOfTwo(bits - 3)) | 1) + gap;
}

PrivateKey MakeKey(size_t modulus_bits, std::initializer_list<unsigned> gaps) {
  std::vector<BigInt> primes;
  for (const unsigned gap : gaps) {
    const size_t bits = CeilDiv(modulus_bits - primes.size(), gaps.size());
    primes.push_back(TestPrime(bits, 2 * primes.size() + 3, gap));
  }
  return PrivateKey::FromPrimes(std::move(primes), 65537).value();
}

template <size_t kModulusBits, unsigned... kGaps>
const PrivateKey& Cached() {
  static const PrivateKey key = MakeKey(kModulusBits, {kGaps...});
  return key;
}

}  // namespace

const PrivateKey& TestKey(KeySize size) {
  constexpr std::array kKeys = {Cached<1024, 58, 484>,
                                Cached<2048, 1012, 1574>,
                                Cached<3072, 76, 1968>,
                                Cached<4096, 138, 158>,
                                Cached<6144, 50, 8964>,
                                Cached<8192, 910, 586>,
                                Cached<2048, 4, 414, 1182>,
                                Cached<3072, 1012, 1574, 258>,
                                Cached<4096, 1424, 748, 266>,
                                Cached<6144, 138, 158, 790>,
                                Cached<8192, 954, 80, 8732>,
                                Cached<4096, 1012, 1574, 258, 644>,
                                Cached<6144, 76, 1968, 62, 124>,
                                Cached<8192, 138, 158, 790, 586>,
                                Cached<8192, 3546, 1732, 954, 3812, 1188>,
                                Cached<3072, 58, 484, 122, 292, 432, 478>};
  static_assert(kKeys.size() == kKeySizeCount);
  return kKeys.at(Index(size))();
}

KnownAnswers::KnownAnswers(const PublicKey& key, size_t count)
    : inputs_(count * key.bytes()), answers_(inputs_.size()), verdicts_(count) {
  constexpr size_t kDistinct = 13;
  const size_t bytes = key.bytes();
  for (size_t i = 0; i < std::min(count, kDistinct); ++i) {
    const MutableByteView answer = std::span(answers_).subspan(i * bytes, bytes);
    FillRandom(answer);
    BigInt value = FromBigEndian(answer) % key.modulus();
    ToBigEndian(value, answer);
    mpz_powm_ui(value.get_mpz_t(), value.get_mpz_t(), key.exponent(), key.modulus().get_mpz_t());
    ToBigEndian(value, std::span(inputs_).subspan(i * bytes, bytes));
  }
  for (size_t at = kDistinct * bytes; at < inputs_.size(); at += bytes) {
    std::copy_n(&inputs_[at - kDistinct * bytes], bytes, &inputs_[at]);
    std::copy_n(&answers_[at - kDistinct * bytes], bytes, &answers_[at]);
  }
}

Task KnownAnswers::NewTask(const KeyTables& tables) {
  signatures_.assign(answers_.size(), 0);
  std::ranges::fill(verdicts_, Verdict::kFailed);
  return {.key = &tables, .inputs = inputs_, .signatures = signatures_, .verdicts = verdicts_};
}

bool KnownAnswers::Solved() const {
  return signatures_ == answers_ && std::ranges::all_of(verdicts_, [](Verdict verdict) {
           return verdict == Verdict::kPassed;
         });
}

}  // namespace rnsign
