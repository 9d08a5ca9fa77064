#include "signer/signer.h"

#include <catch2/generators/catch_generators.hpp>

#include <set>

#include "core/test_keys.h"
#include "cpu/blinding.h"
#include "signer/key_ring.h"
#include "tests/support/fakes.h"
#include "tests/support/signing.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;
using absl::StatusCode;

// Two engines on a fake clock, of which "fast" is the one to use.
struct Rig {
  void Start(SignerOptions options = {}, Seconds first_retest = 1h) {
    fast->clock = spare->clock = clock;
    fast->wave_time = 100us;
    spare->wave_time = 1ms;
    if (options.threads == 0) options.threads = 1;
    signer = Must(Signer::Create(options, {.cpu_engines = {{"fast", fast}, {"spare", spare}},
                                           .clock = clock,
                                           .first_retest = first_retest}));
    REQUIRE_OK(signer->AddKey("k", 1, key));
  }

  Call Sign(size_t count, Time deadline = kNever) const {
    return {*signer, {.key = "k"}, count, deadline};
  }

  const PrivateKey& key = TestKey(KeySize::k1024);
  std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  std::shared_ptr<FakeEngine> fast = std::make_shared<FakeEngine>();
  std::shared_ptr<FakeEngine> spare = std::make_shared<FakeEngine>();
  std::unique_ptr<Signer> signer;
};

TEST_CASE_METHOD(Rig, "A lone call starts at once, and those behind it merge", "[signer]") {
  Start();
  Held held(*fast);
  std::vector<Call> calls = {Sign(1)};
  REQUIRE(fast->Batches(1) == std::vector<size_t>{1});
  for (int i = 0; i < 5; ++i) calls.push_back(Sign(2));
  held.Release();
  for (const Call& call : calls) call.RequireSignedBy(key.public_key());
  CHECK(fast->Batches() == std::vector<size_t>{1, 10});
  CHECK(ReportOf(*signer, "spare").signatures == 0);
}

TEST_CASE_METHOD(Rig, "A full queue refuses, and has room again afterwards", "[signer]") {
  Start({.max_queue = 10});
  Held held(*fast);
  const Call first = Sign(8);
  CHECK(Sign(3).code() == StatusCode::kUnavailable);
  const Call second = Sign(2);
  held.Release();
  first.RequireSignedBy(key.public_key());
  second.RequireSignedBy(key.public_key());
  Sign(25).RequireSignedBy(key.public_key());  // An empty queue takes any one call.
}

TEST_CASE_METHOD(Rig, "Urgent calls have room of their own", "[signer]") {
  Start({.max_queue = 10});
  Held held(*fast);
  const Call bulk = Sign(10);
  const Call urgent(*signer, {.key = "k", .priority = Priority::kLatency}, 2);
  CHECK(RetryHint(Sign(1).result.get().status()).has_value());
  held.Release();
  urgent.RequireSignedBy(key.public_key());
}

TEST_CASE_METHOD(Rig,
                 "A newcomer pushes out the newest call of a flood, and does not wait behind it",
                 "[signer]") {
  Start({.max_queue = 400});
  Held held(*fast);
  std::vector<Call> flood = {Sign(100)};
  fast->Batches(1);
  for (int i = 0; i < 3; ++i) flood.push_back(Sign(100));
  std::promise<size_t> left_when_done;
  signer->Submit({.key = "k"}, {ItemKind::kMessage, 5, [](size_t) { return ByteView(); }},
                 {.caller = 2}, [&](const absl::StatusOr<SignedBatch>& batch) {
                   left_when_done.set_value(
                       batch.ok() ? std::ranges::count(flood, false, &Call::answered) : 0);
                 });
  CHECK(flood.back().code() == StatusCode::kUnavailable);
  held.Release();
  CHECK(left_when_done.get_future().get() >= 2);
  for (size_t i = 0; i < 3; ++i) flood[i].RequireSignedBy(key.public_key());
}

TEST_CASE_METHOD(Rig, "A running call does not shield its caller's waiting ones", "[signer]") {
  Start({.max_queue = 300});
  Held held(*fast);
  const Call running = Sign(100);
  fast->Batches(1);
  const Call waiting = Sign(160);
  const Call urgent(*signer, {.key = "k", .priority = Priority::kLatency}, 40);
  fast->Step();
  fast->Batches(2);
  const Call newcomer(*signer, {.key = "k"}, 60, kNever, /*caller=*/2);
  held.Release();
  CHECK(waiting.code() == StatusCode::kUnavailable);
  newcomer.RequireSignedBy(key.public_key());
}

TEST_CASE_METHOD(Rig, "A call finishes under the key that it began with, which is then dropped",
                 "[signer]") {
  Start();
  const std::weak_ptr<SigningKey> old = signer->keys()->Get("k", 1);
  const PrivateKey other = DataKey("rsa1024.pem");
  REQUIRE_OK(signer->AddKey("k", 2, other));
  Held held(*fast);
  const Call before(*signer, {.key = "k", .key_version = 1}, 3);
  CHECK_FALSE(signer->SetKeys({{"k", 2, other}}, {{"k", {.active_version = 3}}}).ok());
  CHECK(signer->ListKeys().at(0).versions == std::vector<uint32_t>{1, 2});
  REQUIRE_OK(signer->SetKeys({{"k", 2, other}}));
  const Call after = Sign(3);
  held.Release();
  before.RequireSignedBy(key.public_key());
  after.RequireSignedBy(other.public_key());
  CHECK(Eventually([&] { return old.expired(); }));
}

TEST_CASE("An engine never sees a blind input, nor the same blinding twice", "[signer]") {
  const PrivateKey key =
      DataKey(GENERATE("rsa1024.pem", "three-primes.pem", "exponent-3.pem", "modulus-2047.pem"));
  const auto engine = cpu::OfferEngines().back().engine.value();
  Work work(*engine, key, std::vector<BigInt>(3, 5));
  std::set<BigInt> seen = {5};
  for (const bool faulty : {false, true}) {
    std::ranges::fill(work.verdicts, Verdict::kFailed);
    cpu::Blinding blinding(key.public_key(), work.AsTask());
    const Task blinded = blinding.BlindedTask();
    for (size_t i = 0; i < 3; ++i)
      CHECK(seen.insert(FromBigEndian(blinded.inputs.subspan(i * work.bytes, work.bytes))).second);
    REQUIRE_OK(engine->Sign({&blinded, 1}, nullptr));
    blinded.signatures.back() ^= uint8_t{faulty};
    blinding.Unblind();
    CHECK(work.passed() == (faulty ? 2 : 3));
    work.RequireRightOrBlank();
  }
}

TEST_CASE_METHOD(Rig, "Expired and cancelled work is dropped while the engines are busy",
                 "[signer]") {
  Start();
  Held held(*fast);
  const Call running = Sign(1);
  fast->Batches(1);
  CHECK(Sign(4, clock->Now()).code() == StatusCode::kDeadlineExceeded);
  const Call expiring = Sign(5, After(clock->Now(), 5ms));
  const Call cancelled = Sign(6);
  const Call kept = Sign(7, After(clock->Now(), 1h));
  CHECK_FALSE(expiring.answered());
  clock->Advance(5ms);
  CHECK(expiring.code() == StatusCode::kDeadlineExceeded);
  signer->Cancel(cancelled.ticket);
  CHECK(cancelled.code() == StatusCode::kCancelled);
  signer->Cancel(running.ticket);
  CHECK(running.code() == StatusCode::kCancelled);

  held.Release();
  kept.RequireSignedBy(key.public_key());
  signer->Cancel(kept.ticket);
  CHECK(fast->Batches() == std::vector<size_t>{1, 7});
}

TEST_CASE_METHOD(Rig, "Under auto, a fault is counted and the work is redone elsewhere",
                 "[signer]") {
  Start();
  const std::string fault = GENERATE("one half", "zeroed tables", "skipped check", "lost device");
  CAPTURE(fault);
  const auto regions = fast->last_tables.load()->SecretRegions();
  if (fault == "one half") regions.front()[3] ^= std::byte{4};
  if (fault == "zeroed tables")
    std::ranges::for_each(regions, [](auto region) { Wipe(region.data(), region.size()); });
  fast->skips_check = fault == "skipped check";
  fast->is_lost = fault == "lost device";

  Sign(5).RequireSignedBy(key.public_key());
  Sign(2).RequireSignedBy(key.public_key());
  CHECK(ReportOf(*signer, "fast").signatures == 0);
  CHECK(ReportOf(*signer, "fast").failed_checks == (fast->is_lost ? 0 : 5));
  CHECK(ReportOf(*signer, "spare").signatures == 7);

  // An engine that fails its known-answer test too is set aside for all keys.
  if (!fast->skips_check && !fast->is_lost) return;
  REQUIRE(Eventually([&] { return !ReportOf(*signer, "fast").available; }));
  REQUIRE_OK(signer->AddKey("other", 1, key));
  Call(*signer, {.key = "other"}, 1).RequireSignedBy(key.public_key());
  CHECK(ReportOf(*signer, "spare").signatures == 8);
}

TEST_CASE("A key stays off an engine while it fails there, and other keys stay on", "[signer]") {
  const CapturedLog log;
  const PrivateKey struck = DataKey("rsa1024.pem");
  std::atomic<bool> is_faulty = false;
  std::atomic<size_t> retests = 0;
  Rig rig;
  const auto damage = [&engine = *rig.fast] {
    engine.last_tables.load()->SecretRegions().front()[3] ^= std::byte{4};
  };
  rig.fast->on_prepare = [&, damage](const PrivateKey& built) {
    if (!is_faulty || built.public_key() != struck.public_key()) return;
    damage();
    ++retests;
  };
  rig.Start({}, /*first_retest=*/1ms);
  Signer& signer = *rig.signer;
  const auto sign_struck = [&] {
    Call(signer, {.key = "struck"}, 1).RequireSignedBy(struck.public_key());
  };
  REQUIRE_OK(signer.AddKey("struck", 1, struck));
  damage();
  is_faulty = true;
  sign_struck();

  // The engine's own test, and the key's first, have been judged before its second begins.
  REQUIRE(Eventually([&] { return retests >= 2; }));
  CHECK_FALSE(Mentions(log.text(), "for all keys"));
  CHECK_FALSE(Mentions(log.text(), "has passed again"));
  sign_struck();
  rig.Sign(3).RequireSignedBy(rig.key.public_key());
  CHECK(ReportOf(signer, "fast").signatures == 3);
  CHECK(ReportOf(signer, "spare").signatures == 2);
  CHECK(FailedChecks(signer) == 1);

  is_faulty = false;
  CHECK(Eventually([&] { return sign_struck(), ReportOf(signer, "fast").signatures > 3; }));
}

TEST_CASE_METHOD(Rig, "An engine comes back once it passes again", "[signer]") {
  Start({}, /*first_retest=*/2ms);
  fast->skips_check = true;
  CHECK(Sign(1).code() == StatusCode::kOk);
  CHECK(Eventually([&] { return !ReportOf(*signer, "fast").available; }));
  fast->skips_check = false;
  CHECK(Eventually([&] {
    return Sign(1).code() == StatusCode::kOk && ReportOf(*signer, "fast").signatures > 0;
  }));
}

TEST_CASE_METHOD(Rig, "With a named engine, or none left, a fault fails the call", "[signer]") {
  const bool named = GENERATE(true, false);
  Start({.engine = named ? "fast" : "auto"});
  fast->skips_check = true;
  spare->skips_check = !named;
  CHECK(Sign(3).code() == StatusCode::kInternal);
  CHECK(ReportOf(*signer, "spare").signatures == 0);
}

TEST_CASE_METHOD(Rig, "An engine that fails its known-answer test never serves", "[signer]") {
  fast->skips_check = true;
  Start();
  Sign(2).RequireSignedBy(key.public_key());
  CHECK_FALSE(ReportOf(*signer, "fast").available);
  CHECK(FailedChecks(*signer) == 0);
}

TEST_CASE_METHOD(Rig, "An engine can be named for one class of calls", "[signer]") {
  const bool latency = GENERATE(true, false);
  Start(latency ? SignerOptions{.latency_engine = "spare"}
                : SignerOptions{.small_batch_engine = "spare"});
  CHECK(Call(*signer, {.key = "k", .priority = Priority::kLatency}, 1).code() == StatusCode::kOk);
  CHECK(Sign(kSmallBatchItems).code() == StatusCode::kOk);
  CHECK(Sign(kSmallBatchItems + 1).code() == StatusCode::kOk);
  CHECK(ReportOf(*signer, "spare").signatures == (latency ? 1 : kSmallBatchItems));
}

TEST_CASE("Only a key that fits no fast engine is warned of", "[signer]") {
  const CapturedLog log;
  const auto signer = Must(Signer::Create({.threads = 1}));
  REQUIRE_OK(signer->AddKey("three", 1, DataKey("three-primes.pem")));
  CHECK_FALSE(Mentions(log.text(), "fits no fast engine"));
  REQUIRE_OK(signer->AddKey("six", 1, TestKey(KeySize::kIrregular)));
  CHECK(Mentions(log.text(), "'six' version 1 fits no fast engine, and goes to cpu-portable"));
}

TEST_CASE("A named engine that cannot run, or cannot take a key, is an error", "[signer]") {
  CHECK(Mentions(Signer::Create({.engine = "cpu-magic"}).status(), "no engine 'cpu-magic'"));
  CHECK(Mentions(
      Signer::Create({.engine = "cpu-mulx"}, {.cpu_engines = cpu::OfferEngines({})}).status(),
      "lacks MULX"));
  CHECK(Mentions(
      Must(Signer::Create({.engine = "cpu-simd2"}))->AddKey("k", 1, DataKey("three-primes.pem")),
      "two primes"));
}

TEST_CASE("The two halves of a lone signature run on two threads", "[signer]") {
  // Its first half waits for its second, which only another thread can bring about.
  struct Rendezvous final : Partner {
    void RunBoth(absl::FunctionRef<void()> first, absl::FunctionRef<void()> second) override {
      std::atomic<bool> second_ran = false;
      real->RunBoth([&] { *met = Eventually([&] { return second_ran.load(); }), first(); },
                    [&] { second(), second_ran = true; });
    }
    Partner* real = nullptr;
    std::atomic<bool>* met = nullptr;
  };
  struct Watched final : Engine {
    absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
      return real.CapacityFor(size);
    }
    std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
      return real.Prepare(key);
    }
    absl::Status Sign(std::span<const Task> tasks, Partner* partner) override {
      Rendezvous rendezvous;
      rendezvous.real = partner;
      rendezvous.met = &met;
      return real.Sign(tasks, partner != nullptr ? &rendezvous : nullptr);
    }
    FakeEngine real;
    std::atomic<bool> met = false;
  };
  const auto engine = std::make_shared<Watched>();
  const auto signer = Must(Signer::Create({.threads = 2}, {.cpu_engines = {{"watched", engine}}}));
  REQUIRE_OK(signer->AddKey("k", 1, TestKey(KeySize::k1024)));
  Call(*signer, {.key = "k", .priority = Priority::kLatency}, 1)
      .RequireSignedBy(TestKey(KeySize::k1024).public_key());
  CHECK(engine->met);
}

TEST_CASE_METHOD(Rig, "Each GPU serves, and fails, on its own", "[signer]") {
  const auto cpu = std::make_shared<FakeEngine>();
  cpu->clock = fast->clock = spare->clock = clock;
  cpu->wave_time = 1s;
  fast->wave_time = spare->wave_time = 1ms;
  const auto gpu_engines = [&](const std::vector<int>& gpus) {
    std::vector<EngineOffer> offers = {
        {"gpu", fast, 0}, {"gpu", spare, 1}, {"gpu", Invalid("it is absent"), 2}};
    std::erase_if(offers, [&](const auto& offer) {
      return !gpus.empty() && std::ranges::count(gpus, offer.gpu) == 0;
    });
    return offers;
  };
  const Platform platform{.cpu_engines = {{"cpu", cpu}},
                          .gpu_engines = gpu_engines,
                          .clock = clock,
                          .first_retest = 1h};
  const auto signatures_by_gpu = [&](std::optional<std::vector<int>> gpus, bool first_fails) {
    signer = Must(Signer::Create({.gpus = std::move(gpus)}, platform));
    REQUIRE_OK(signer->AddKey("k", 1, key));
    fast->is_lost = first_fails;
    Sign(32).RequireSignedBy(key.public_key());
    std::array<uint64_t, 3> counts{};
    for (const EngineReport& report : signer->Engines())
      counts.at(report.gpu.value_or(2)) += report.signatures;
    return counts;
  };
  const auto shared = signatures_by_gpu(std::nullopt, false);
  CHECK((shared[0] > 0 && shared[1] > 0));
  CHECK(signatures_by_gpu(std::vector{1}, false) == std::array<uint64_t, 3>{0, 32, 0});
  CHECK(signatures_by_gpu(std::vector<int>(), false) == std::array<uint64_t, 3>{0, 0, 32});
  CHECK(signatures_by_gpu(std::nullopt, true)[0] == 0);
  CHECK(ReportOf(*signer, "cpu").available);
  CHECK(Mentions(Signer::Create({.gpus = std::vector{2}}, platform).status(),
                 "GPU 2 cannot be used: it is absent"));
}

TEST_CASE("Every call is answered, whatever the mix of keys, sizes and cancellations", "[signer]") {
  auto signer = Must(Signer::Create({.threads = 3}));
  const std::vector<PrivateKey> keys = {DataKey("rsa1024.pem"), DataKey("pkcs1.pem"),
                                        DataKey("three-primes.pem")};
  for (size_t i = 0; i < keys.size(); ++i) REQUIRE_OK(signer->AddKey("k", i + 1, keys[i]));
  Random random;
  std::vector<Call> calls;
  for (uint32_t i = 0; i < 150; ++i) {
    const SignOptions options{"k", i % 3 + 1, kAlgorithms[i % 5].algorithm,
                              i % 4 == 0 ? Priority::kLatency : Priority::kBulk};
    calls.emplace_back(*signer, options, 1 + random.Below(6).get_ui());
    if (i % 7 == 3) signer->Cancel(calls[i - 3].ticket);
  }
  for (uint32_t i = 0; i < calls.size(); ++i) {
    if (i % 7 == 0 && calls[i].code() == StatusCode::kCancelled) continue;
    calls[i].RequireSignedBy(keys[i % 3].public_key(), kAlgorithms[i % 5].algorithm);
  }
  CHECK(FailedChecks(*signer) == 0);

  const Call unfinished(*signer, {.key = "k"}, 4096);
  signer.reset();
  CHECK(unfinished.code() == StatusCode::kUnavailable);
}

}  // namespace
}  // namespace rnsign::testing
