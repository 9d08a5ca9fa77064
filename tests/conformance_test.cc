// What every engine must do.
#include <nlohmann/json.hpp>

#include <fstream>
#include <map>
#include <thread>

#include "core/hash.h"
#include "core/padding.h"
#include "core/test_keys.h"
#include "signer/engines/blind_signing.h"
#include "tests/support/every_engine.h"
#include "tests/support/fakes.h"
#include "tests/support/signing.h"

namespace rnsign::testing {
namespace {

void SignAndCompare(const Subject& subject, const PrivateKey& key, size_t count) {
  std::vector<BigInt> inputs = Random().EdgeThenRandomBelow(key.public_key().modulus(), count);
  inputs.emplace_back(key.Factor(0).prime * 3);
  if (count > 2) inputs.emplace_back(key.Factor(1).prime);
  Work work(*subject.engine, key, inputs);
  REQUIRE_OK(work.SignOn(*subject.engine));
  work.RequireAllRight();
}

const OnEveryEngine kGmp("agrees with GMP on edge and random inputs", [](const Subject& subject) {
  for (const KeySize size : kCommonKeySizes) {
    SignAndCompare(subject, TestKey(size), subject.Amount(24, size <= KeySize::k2048 ? 18 : 2));
  }
});

// Its primes are the largest that the size allows, apart from the last, which may be much shorter.
PrivateKey LopsidedKey(KeySize size, size_t last_bits) {
  std::vector<BigInt> primes;
  for (size_t i = 1; i < PrimeCount(size); ++i)
    primes.push_back(PrimeFrom(i == 1 ? PowerOfTwo(PrimeBits(size)) - 1 : primes.back() - 1, -1));
  primes.push_back(PrimeFrom(PowerOfTwo(last_bits) - 1, -1));
  return Must(PrivateKey::FromPrimes(primes, 65537));
}

const OnEveryEngine kMoreSizes(
    "signs with longer keys and more primes, if it takes them", [](const Subject& subject) {
      const bool must_take = subject.name.starts_with("cpu-ifma") || subject.name == "cpu-avx2" ||
                             subject.name == "cpu-mulx" || subject.name == "cpu-portable";
      for (const KeySize size : kRegularKeySizes) {
        CAPTURE(NameOf(size));
        REQUIRE(TestKey(size).size() == size);
        const absl::StatusOr<Capacity> capacity = subject.engine->CapacityFor(size);
        REQUIRE((capacity.ok() || !must_take));
        // Emulated, one long key stands for all, and the tests of arithmetic cover each length.
        const bool is_cheap = PrimeBits(size) <= 1024 || size == KeySize::k8192x5;
        if (!capacity.ok() || IsCommon(size) || (subject.is_slow && !is_cheap)) continue;
        SignAndCompare(subject, TestKey(size), subject.is_slow || capacity->wave == 1 ? 2 : 7);
      }
      if (!subject.engine->CapacityFor(KeySize::k3072x3).ok()) return;
      const PrivateKey lopsided = LopsidedKey(KeySize::k3072x3, 300);
      REQUIRE(lopsided.size() == KeySize::k3072x3);
      SignAndCompare(subject, lopsided, subject.Amount(12, 2));
    });

// Runs the halves in the other order, as a second core might.
struct ReversingPartner final : Partner {
  void RunBoth(absl::FunctionRef<void()> first, absl::FunctionRef<void()> second) override {
    std::jthread([&] { second(); }).join();
    first();
    ++calls;
  }

  size_t calls = 0;
};

const OnEveryEngine kPartner("shares a lone signature with a partner", [](const Subject& subject) {
  for (const KeySize size : {KeySize::k1024, KeySize::k2048x3, KeySize::k4096x4}) {
    const absl::StatusOr<Capacity> capacity = subject.engine->CapacityFor(size);
    if (!capacity.ok() || (size != KeySize::k1024 && !capacity->uses_partner)) continue;
    KnownAnswers answers(TestKey(size).public_key(), 1);
    const auto tables = subject.engine->Prepare(TestKey(size));
    ReversingPartner partner;
    REQUIRE_OK(subject.engine->Sign(std::array{answers.NewTask(*tables)}, &partner));
    REQUIRE(answers.Solved());
    REQUIRE(partner.calls == (capacity->uses_partner ? 1 : 0));
  }
});

// The largest primes stretch every bound; the smallest leave limbs and rows partly empty.
const OnEveryEngine kPrimes("works with the largest and smallest primes of each size",
                            [](const Subject& subject) {
                              for (const KeySize size : kCommonKeySizes) {
                                const BigInt largest =
                                    PrimeFrom(PowerOfTwo(PrimeBits(size)) - 1, -1);
                                const BigInt smallest = PrimeFrom(
                                    PowerOfTwo(std::max<size_t>(PrimeBits(size) - 512, 511)), +1);
                                for (const BigInt& other : {PrimeFrom(largest - 1, -1), smallest}) {
                                  const PrivateKey key =
                                      Must(PrivateKey::FromPrimes({other, largest}, 65537));
                                  REQUIRE(key.size() == size);
                                  SignAndCompare(subject, key, subject.Amount(12, 2));
                                }
                              }
                            });

const OnEveryEngine kMixed(
    "signs under many keys and public exponents in one batch", [](const Subject& subject) {
      Random random;
      std::deque<Work> works;
      std::vector<Task> tasks;
      size_t bits = 1024;
      for (const uint64_t e : {3UL, 17UL, 65537UL, 2491461UL, (1UL << 32) + 1, (1UL << 33) - 1}) {
        const auto prime = [&] {
          return PrimeFrom(PowerOfTwo(bits - 1) + random.Below(PowerOfTwo(bits - 2)), +1, e);
        };
        const PrivateKey key = Must(PrivateKey::FromPrimes({prime(), prime()}, e));
        const std::vector inputs(subject.Amount(1 + e % 7, 1),
                                 random.Below(key.public_key().modulus()));
        tasks.push_back(works.emplace_back(*subject.engine, key, inputs).AsTask());
        bits -= 77;
      }
      // A second task under the first key, apart from its sibling.
      Work& again = works.emplace_back(*subject.engine, works[0].key, std::vector<BigInt>{5});
      tasks.push_back(again.AsTask());
      tasks.back().key = works[0].tables.get();

      REQUIRE_OK(subject.engine->Sign(tasks, nullptr));
      for (const Work& work : works) work.RequireAllRight();
    });

const OnEveryEngine kOpenSsl("makes the same bytes as OpenSSL", [](const Subject& subject) {
  for (const char* name :
       {"pkcs1.pem", "p-less-than-q.pem", "modulus-2047.pem", "exponent-3.pem", "rsa1024.pem",
        "unbalanced-primes.pem", "rsa4096.pem", "three-primes.pem"}) {
    CAPTURE(name);
    const PrivateKey key = DataKey(name);
    if (!subject.engine->CapacityFor(key.size()).ok()) {
      REQUIRE((!IsCommon(key.size()) && subject.name != "cpu-portable"));
      continue;
    }
    const auto algorithms = std::span(kAlgorithms).first(subject.Amount(3, 1));
    std::vector<BigInt> inputs;
    for (const AlgorithmInfo& info : algorithms) {
      Bytes encoded(key.public_key().bytes());
      EncodePkcs1(info.hash, Hasher(info.hash).Update(AsBytes(name)).Finish(), encoded);
      inputs.push_back(FromBigEndian(encoded));
    }
    Work work(*subject.engine, key, inputs);
    REQUIRE_OK(work.SignOn(*subject.engine));
    for (size_t i = 0; i < inputs.size(); ++i) {
      REQUIRE(ToHex(work.signature(i)) ==
              ToHex(OpenSslSignature(DataFile("keys") / name, algorithms[i].algorithm, name)));
    }
  }
});

const OnEveryEngine kZeros("keeps a signature's leading zeros", [](const Subject& subject) {
  const PrivateKey& key = TestKey(KeySize::k2048);
  std::vector<BigInt> signatures;
  std::vector<BigInt> inputs;
  for (const size_t zero_bytes : {1, 9, 200}) {
    signatures.push_back(Random().Below(PowerOfTwo(2048 - 8 * zero_bytes)));
    inputs.push_back(PowMod(signatures.back(), 65537, key.public_key().modulus()));
  }
  Work work(*subject.engine, key, inputs);
  REQUIRE_OK(work.SignOn(*subject.engine));
  for (size_t i = 0; i < inputs.size(); ++i)
    REQUIRE(FromBigEndian(work.signature(i)) == signatures[i]);
});

BigInt EncodeVector(const nlohmann::json& vector, const PublicKey& key) {
  const Bytes message = FromHex(vector["message"].get<std::string>());
  if (vector["scheme"] == "blind") return FromBigEndian(message);
  const Hash hash = std::map<std::string, Hash>{
      {"sha1", Hash::kSha1},
      {"sha224", Hash::kSha224},
      {"sha256", Hash::kSha256},
      {"sha384", Hash::kSha384},
      {"sha512",
       Hash::kSha512}}.at(vector["hash"]);
  Hasher hasher(hash);
  const ByteView digest = hasher.Update(message).Finish();
  Bytes encoded(key.bytes(), 0xee);
  if (vector["scheme"] == "pss") {
    EncodePss(hash, digest, FromHex(vector["salt"].get<std::string>()), key.bits(), encoded);
  } else {
    EncodePkcs1(hash, digest, encoded);
  }
  return FromBigEndian(encoded);
}

const OnEveryEngine kVectors("reproduces the published vectors", [](const Subject& subject) {
  const auto folder = ProjectRoot() / "../shared/vectors";
  std::ifstream file(folder / "cases.jsonl");
  if (!file) SKIP("the published vectors are not in " << folder);
  std::map<std::string, std::vector<nlohmann::json>> by_key;
  for (std::string line; std::getline(file, line);) {
    const auto vector = nlohmann::json::parse(line);
    auto& kept = by_key[vector["key"]];
    if (!subject.is_slow || kept.empty()) kept.push_back(vector);
  }
  if (subject.is_slow) {
    // These differ from the others only by a few bits of length.
    std::erase_if(by_key,
                  [](const auto& entry) { return entry.first.starts_with("rsalabs-pkcs1"); });
  }
  REQUIRE_FALSE(by_key.empty());

  for (const auto& [name, vectors] : by_key) {
    const PrivateKey key = Must(LoadPrivateKey(folder / "keys" / (name + ".pem"), Permissive()));
    std::vector<BigInt> inputs;
    for (const auto& vector : vectors) inputs.push_back(EncodeVector(vector, key.public_key()));
    Work work(*subject.engine, key, inputs);
    REQUIRE_OK(work.SignOn(*subject.engine));
    for (size_t i = 0; i < vectors.size(); ++i) {
      CAPTURE(vectors[i]["id"].get<std::string>());
      REQUIRE(ToHex(work.signature(i)) == vectors[i]["signature"].get<std::string>());
    }
  }
});

const OnEveryEngine kFaults(
    "releases nothing from a zeroed or damaged table", [](const Subject& subject) {
      const PrivateKey& key = TestKey(KeySize::k1024);
      const size_t regions = subject.engine->Prepare(key)->SecretRegions().size();
      REQUIRE(regions >= 2);
      Random random;
      for (size_t target = 0; target <= regions; ++target) {
        for (const bool zeroed : {true, false}) {
          CAPTURE(target, zeroed);
          Work work(*subject.engine, key, {random.Below(key.public_key().modulus())});
          const auto all = work.tables->SecretRegions();
          // The last round strikes every table at once.
          for (const auto region :
               target < regions ? std::span(all).subspan(target, 1) : std::span(all)) {
            for (std::byte& byte : region) byte = zeroed ? std::byte{0} : byte ^ std::byte{1};
          }
          REQUIRE_OK(work.SignOn(*subject.engine));
          REQUIRE(work.passed() == 0);
          work.RequireRightOrBlank();
        }
      }
    });

const OnEveryEngine kThreads("signs from several threads at once", [](const Subject& subject) {
  const PrivateKey& key = TestKey(KeySize::k1024);
  const auto tables = subject.engine->Prepare(key);
  std::deque<KnownAnswers> answers;
  {
    std::vector<std::jthread> threads;
    for (size_t i = 1; i <= 3; ++i) {
      const size_t wave = Must(subject.engine->CapacityFor(key.size())).wave;
      const Task task =
          answers.emplace_back(key.public_key(), subject.Amount(i * wave + 50, i)).NewTask(*tables);
      threads.emplace_back(
          [&subject, task] { subject.engine->Sign({&task, 1}, nullptr).IgnoreError(); });
    }
  }
  for (const KnownAnswers& each : answers) REQUIRE(each.Solved());
});

const OnEveryEngine kNeighbours(
    "lets a faulty key spoil no other's signatures", [](const Subject& subject) {
      const PrivateKey& key = TestKey(KeySize::k1024);
      Work before(*subject.engine, key, {2});
      Work faulty(*subject.engine, key, {3});
      Work after(*subject.engine, key, {4, 5, 6});
      std::ranges::fill(faulty.tables->SecretRegions().front(), std::byte{0x55});
      REQUIRE_OK(subject.engine->Sign(std::array{before.AsTask(), faulty.AsTask(), after.AsTask()},
                                      nullptr));
      before.RequireAllRight();
      after.RequireAllRight();
      REQUIRE(faulty.passed() == 0);
      faulty.RequireRightOrBlank();
    });

const OnEveryEngine kBlind("makes blind signatures", [](const Subject& subject) {
  const PrivateKey& key = TestKey(subject.is_slow ? KeySize::k1024 : KeySize::k2048);
  const PublicKey* public_key = &key.public_key();
  Work work(*subject.engine, key,
            {0, 1, public_key->modulus() - 1, key.Factor(0).prime, key.Factor(1).prime * 3,
             Random().Below(public_key->modulus())});
  REQUIRE_OK(
      SignWithBlinding(*subject.engine, std::array{work.AsTask()}, {&public_key, 1}, nullptr));
  work.RequireAllRight();
});

const OnEveryEngine kNamed("serves a signer that names it", [](const Subject& subject) {
  Platform platform;

  if (subject.name.starts_with("gpu")) {
    platform.gpu_engines = [&](const auto& /*gpus*/) {
      return std::vector<EngineOffer>{{subject.name, subject.engine, 0}};
    };
  } else {
    platform.cpu_engines = {{subject.name, subject.engine}};
  }
  const auto signer = Must(Signer::Create(
      {.engine = subject.name, .threads = 2, .measure_at_load = !subject.is_slow}, platform));
  const PrivateKey& key = TestKey(KeySize::k1024);
  REQUIRE_OK(signer->AddKey("k", 1, key));
  Call(*signer, {.key = "k", .priority = Priority::kLatency}, 1).RequireSignedBy(key.public_key());
  Call(*signer, {.key = "k", .algorithm = Algorithm::kPs256}, 3)
      .RequireSignedBy(key.public_key(), Algorithm::kPs256);
  REQUIRE(ReportOf(*signer, subject.name).signatures == 4);
  REQUIRE(FailedChecks(*signer) == 0);
});

}  // namespace
}  // namespace rnsign::testing
