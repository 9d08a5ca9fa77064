#include "bench/contenders.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <unistd.h>

#include <cstdio>

#include "core/padding.h"
#include "core/test_keys.h"
#include "pki/x509/der.h"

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

std::string DerInteger(const BigInt& value) {
  std::vector<uint8_t> bytes(BitLength(value) / 8 + 1);
  ToBigEndian(value, bytes);
  return der::Write(der::kInteger, AsText(bytes));
}

// By way of RFC 8017's RSAPrivateKey. Given four primes as parameters instead, OpenSSL 3.6 signs as
// slowly as with no CRT.
EvpKey ToOpenSsl(const PrivateKey& key) {
  const BigInt e = key.public_key().exponent();
  const PrimeFactor p = key.Factor(0), q = key.Factor(1);
  BigInt order = lcm(p.prime - 1, q.prime - 1), earlier_primes = p.prime * q.prime;
  std::string others;
  for (size_t i = 2; i < key.prime_count(); ++i) {
    const PrimeFactor r = key.Factor(i);
    others += der::Sequence(DerInteger(r.prime), DerInteger(r.exponent),
                            DerInteger(Inverse(earlier_primes, r.prime)));
    order = lcm(order, r.prime - 1);
    earlier_primes *= r.prime;
  }
  std::string fields;
  for (const BigInt& number : {BigInt(others.empty() ? 0 : 1), earlier_primes, e, Inverse(e, order),
                               p.prime, q.prime, p.exponent, q.exponent, Inverse(q.prime, p.prime)})
    fields += DerInteger(number);
  const std::string encoded = der::Sequence(fields, others.empty() ? "" : der::Sequence(others));
  const uint8_t* next = AsBytes(encoded).data();
  EvpKey result(d2i_PrivateKey(EVP_PKEY_RSA, nullptr, &next, std::ssize(encoded)));
  RNSIGN_CHECK(result != nullptr);
  return result;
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
