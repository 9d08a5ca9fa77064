#include "bench/contenders.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <openssl/core_names.h>
#include <openssl/param_build.h>
#include <unistd.h>

#include <cstdio>

#include "core/padding.h"
#include "core/test_keys.h"

namespace rnsign::bench {
namespace {

using SignBatch = std::function<absl::Status(const Workload&, MutableByteView signatures)>;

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

EvpKey ToOpenSsl(const PrivateKey& key) {
  const PrimeFactor p = key.Factor(0);
  const PrimeFactor q = key.Factor(1);
  const BigInt e = key.public_key().exponent();
  const std::pair<const char*, BigInt> numbers[] = {
      {OSSL_PKEY_PARAM_RSA_N, key.public_key().modulus()},
      {OSSL_PKEY_PARAM_RSA_E, e},
      {OSSL_PKEY_PARAM_RSA_D, Inverse(e, lcm(p.prime - 1, q.prime - 1))},
      {OSSL_PKEY_PARAM_RSA_FACTOR1, p.prime},
      {OSSL_PKEY_PARAM_RSA_FACTOR2, q.prime},
      {OSSL_PKEY_PARAM_RSA_EXPONENT1, p.exponent},
      {OSSL_PKEY_PARAM_RSA_EXPONENT2, q.exponent},
      {OSSL_PKEY_PARAM_RSA_COEFFICIENT1, Inverse(q.prime, p.prime)}};
  const Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder(OSSL_PARAM_BLD_new());
  std::vector<Owned<BIGNUM, BN_free>> owned;
  for (const auto& [name, value] : numbers) {
    BIGNUM* number = nullptr;
    BN_hex2bn(&number, value.get_str(16).c_str());
    OSSL_PARAM_BLD_push_BN(builder.get(), name, owned.emplace_back(number).get());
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
  return Timed("openssl", size, OneByOne([context](ByteView digest, MutableByteView signature) {
                 size_t length = signature.size();
                 EVP_PKEY_sign(context.get(), signature.data(), &length, digest.data(),
                               digest.size());
               }));
}

Contender GmpContender(KeySize size) {
  const PrimeFactor p = TestKey(size).Factor(0);
  const PrimeFactor q = TestKey(size).Factor(1);
  const BigInt q_inverse = Inverse(q.prime, p.prime);
  return Timed("gmp", size, OneByOne([=](ByteView digest, MutableByteView signature) {
                 EncodePkcs1(Hash::kSha256, digest, signature);
                 const BigInt input = FromBigEndian(signature);
                 const BigInt mod_p = PowMod(input, p.exponent, p.prime);
                 const BigInt mod_q = PowMod(input, q.exponent, q.prime);
                 ToBigEndian(mod_q + Mod((mod_p - mod_q) * q_inverse, p.prime) * q.prime,
                             signature);
               }));
}

Contender OpenSslWithoutIfmaContender(KeySize size) {
  const auto time_batch = [size](size_t batch, Seconds duration) -> absl::StatusOr<Seconds> {
    // Clears the bits of AVX-512 IFMA and AVX-IFMA, and keeps the rest.
    const std::string command = absl::StrFormat(
        "OPENSSL_ia32cap='~0x0:~0x200000:~0x80000000000000:~0x0:~0x0' /proc/%d/exe %s %d %d %f",
        getpid(), kOpenSslCommand, ModulusBits(size), batch, duration.count());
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
  return {"openssl-no-ifma", time_batch};
}

}  // namespace rnsign::bench
