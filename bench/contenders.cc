#include "bench/contenders.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <openssl/core_names.h>
#include <openssl/param_build.h>
#include <unistd.h>

#include <cstdio>
#include <map>

#include "core/padding.h"
#include "core/test_keys.h"

namespace rnsign::bench {
namespace {

Contender Timed(std::string name, KeySize size, SignBatch sign) {
  const bool by_wall = name.starts_with("gpu");
  const auto time_batch = [=, sign = std::move(sign)](size_t batch,
                                                      Seconds duration) -> absl::StatusOr<Seconds> {
    const auto now = [&]() -> Seconds {
      return by_wall ? Clock().Now().time_since_epoch() : Clock().ThreadTime();
    };
    const PublicKey& key = TestKey(size).public_key();
    Workload workload(key, Algorithm::kRs256, batch);
    std::vector<uint8_t> signatures(batch * key.bytes());
    Seconds total{};
    size_t batches = 0;
    for (; batches == 0 || total < duration; ++batches) {
      std::ranges::fill(signatures, 0);
      const Seconds start = now();
      RNSIGN_TRY(sign(workload, signatures));
      total += now() - start;
      RNSIGN_TRY(workload.Verify(signatures));
    }
    return total / batches;
  };
  return {std::move(name), time_batch};
}

// For a peer that signs one digest at a time.
SignBatch OneByOne(std::function<void(ByteView digest, MutableByteView signature)> sign) {
  return [sign = std::move(sign)](const Workload& workload, MutableByteView signatures) {
    const size_t bytes = signatures.size() / workload.count();
    for (size_t i = 0; i < workload.count(); ++i)
      sign(workload.digest(i), signatures.subspan(i * bytes, bytes));
    return absl::OkStatus();
  };
}

// The numbers of RFC 8017, under OpenSSL's names.
std::map<std::string, BigInt> NumbersOf(const PrivateKey& key) {
  const BigInt e = key.public_key().exponent();
  std::map<std::string, BigInt> numbers = {{OSSL_PKEY_PARAM_RSA_N, key.public_key().modulus()},
                                           {OSSL_PKEY_PARAM_RSA_E, e}};
  BigInt order = 1, earlier_primes = 1;
  for (size_t i = 0; i < key.prime_count(); ++i) {
    const auto [prime, exponent, idempotent] = key.Factor(i);
    numbers[absl::StrCat(OSSL_PKEY_PARAM_RSA_FACTOR, i + 1)] = prime;
    numbers[absl::StrCat(OSSL_PKEY_PARAM_RSA_EXPONENT, i + 1)] = exponent;
    if (i > 0) {
      numbers[absl::StrCat(OSSL_PKEY_PARAM_RSA_COEFFICIENT, i)] =
          i == 1 ? Inverse(prime, earlier_primes) : Inverse(earlier_primes, prime);
    }
    order = lcm(order, prime - 1);
    earlier_primes *= prime;
  }
  numbers[OSSL_PKEY_PARAM_RSA_D] = Inverse(e, order);
  return numbers;
}

EvpKey ToOpenSsl(const PrivateKey& key) {
  const std::map<std::string, BigInt> numbers = NumbersOf(key);
  const Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder(OSSL_PARAM_BLD_new());
  std::vector<Owned<BIGNUM, BN_free>> owned;
  for (const auto& [name, value] : numbers) {
    BIGNUM* number = nullptr;
    BN_hex2bn(&number, value.get_str(16).c_str());
    OSSL_PARAM_BLD_push_BN(builder.get(), name.c_str(), owned.emplace_back(number).get());
  }
  const Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(OSSL_PARAM_BLD_to_param(builder.get()));
  const EvpKeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr));
  EVP_PKEY* result = nullptr;
  RNSIGN_CHECK(EVP_PKEY_fromdata_init(context.get()) == 1);
  RNSIGN_CHECK(EVP_PKEY_fromdata(context.get(), &result, EVP_PKEY_KEYPAIR, parameters.get()) == 1);
  return EvpKey(result);
}

}  // namespace

EngineSigner::EngineSigner(std::shared_ptr<Engine> engine, KeySize size)
    : engine_(std::move(engine)), tables_(engine_->Prepare(TestKey(size))) {}

absl::Status EngineSigner::Sign(const Workload& workload, MutableByteView signatures) {
  const size_t bytes = signatures.size() / workload.count();
  inputs_.resize(signatures.size());
  for (size_t i = 0; i < workload.count(); ++i)
    EncodePkcs1(Hash::kSha256, workload.digest(i), std::span(inputs_).subspan(i * bytes, bytes));
  verdicts_.assign(workload.count(), Verdict::kFailed);
  const Task task{tables_.get(), inputs_, signatures, verdicts_};
  RNSIGN_TRY(engine_->Sign({&task, 1}, nullptr));
  const auto failed = std::ranges::count(verdicts_, Verdict::kFailed);
  if (failed == 0) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(failed, " of ", verdicts_.size(), " signatures failed the engine's check"));
}

Contender EngineContender(const std::string& name, const std::shared_ptr<Engine>& engine,
                          KeySize size) {
  return Timed(name, size, std::bind_front(&EngineSigner::Sign, EngineSigner(engine, size)));
}

Contender OpenSslContender(KeySize size) {
  const std::shared_ptr<EVP_PKEY_CTX> context =
      EvpKeyContext(EVP_PKEY_CTX_new_from_pkey(nullptr, ToOpenSsl(TestKey(size)).get(), nullptr));
  RNSIGN_CHECK(EVP_PKEY_sign_init(context.get()) == 1 &&
               SelectAlgorithm(*context, Algorithm::kRs256));
  return Timed(kOpenSsl, size, OneByOne([context](ByteView digest, MutableByteView signature) {
                 size_t length = signature.size();
                 EVP_PKEY_sign(context.get(), signature.data(), &length, digest.data(),
                               digest.size());
               }));
}

Contender GmpContender(KeySize size) {
  const PrivateKey& key = TestKey(size);
  std::vector<PrimeFactor> factors(key.prime_count());
  for (size_t i = 0; i < factors.size(); ++i) factors[i] = key.Factor(i);
  return Timed("gmp", size, OneByOne([&key, factors](ByteView digest, MutableByteView signature) {
                 EncodePkcs1(Hash::kSha256, digest, signature);
                 const BigInt input = FromBigEndian(signature);
                 BigInt sum;
                 for (const auto& [prime, exponent, idempotent] : factors)
                   sum += PowMod(input, exponent, prime) * idempotent;
                 ToBigEndian(sum % key.public_key().modulus(), signature);
               }));
}

Contender IntelContender(const IntelLibrary& library, KeySize size) {
  return Timed(kIntel, size, library.SignerFor(TestKey(size)));
}

Contender OpenSslWithoutIfmaContender(KeySize size) {
  const auto time_batch = [size](size_t batch, Seconds duration) -> absl::StatusOr<Seconds> {
    // Clears the bits of AVX-512 IFMA and AVX-IFMA, and keeps the rest.
    const std::string command = absl::StrFormat(
        "OPENSSL_ia32cap='~0x0:~0x200000:~0x80000000000000:~0x0:~0x0' /proc/%d/exe %s %d %d %f %d",
        getpid(), kOpenSslCommand, ModulusBits(size), batch, duration.count(), PrimeCount(size));
    // NOLINTNEXTLINE(bugprone-command-processor): nothing but numbers is put into the command.
    const Owned<FILE, pclose> child(popen(command.c_str(), "r"));
    std::array<char, 64> line{};
    double seconds = 0;
    if (child && std::fgets(line.data(), line.size(), child.get()) != nullptr &&
        absl::SimpleAtod(line.data(), &seconds)) {
      return Seconds(seconds);
    }
    return absl::InternalError("its process failed");
  };
  return {kOpenSslWithoutIfma, time_batch};
}

}  // namespace rnsign::bench
