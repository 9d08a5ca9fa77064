// How a bulk turn gives way at its pause points.
#include "signer/bulk_pauser.h"

#include <catch2/generators/catch_generators.hpp>

#include "core/test_keys.h"
#include "tests/support/fakes.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

// A core on a fake clock, whose other threads take `taken` whenever they are offered it.
struct OfferedCore {
  // Returns for how long the turn stood still.
  Seconds Sign(Seconds time, Seconds between_points = 2us, bool offers_core = true) {
    const auto turn = [&] {
      for (Seconds done{}; done < time; done += between_points) {
        clock.Advance(between_points);
        PausePoint();
      }
    };
    return pauser.Run(turn, offers_core);
  }

  FakeClock clock;
  Seconds taken{};
  size_t offers = 0;
  BulkPauser pauser{clock, [this] { ++offers, clock.Advance(taken); }};
};

TEST_CASE_METHOD(OfferedCore, "A turn offers its core at one pace, whatever its engine's",
                 "[signer]") {
  Sign(10ms, GENERATE(1us, 7us, 50us));
  CAPTURE(offers);
  CHECK((offers >= 90 && offers <= 110));
}

TEST_CASE_METHOD(OfferedCore, "A core is offered only by a turn that is told to", "[signer]") {
  Sign(1ms, 2us, /*offers_core=*/false);
  CHECK(offers == 0);
  Sign(0ms);
  PausePoint();
  CHECK(offers == 0);
}

TEST_CASE_METHOD(OfferedCore, "Threads that take up every offer get a third of the time",
                 "[signer]") {
  taken = 4ms;
  Sign(100ms, 50us);  // Uses up what was saved.
  const Seconds paused = Sign(400ms, 50us);
  CAPTURE(paused.count());
  CHECK((paused > 190ms && paused < 210ms));
}

TEST_CASE_METHOD(OfferedCore, "Offers soon resume after one long stop", "[signer]") {
  taken = 10s;
  Sign(1ms, 50us);
  REQUIRE(offers == 1);
  taken = {};
  Sign(45ms, 50us);
  CHECK(offers > 1);
}

TEST_CASE("Every CPU engine has a pause point for each window of the exponent", "[signer]") {
  struct Counter final : PauseHandler {
    void AtPausePoint() override { ++points; }
    size_t points = 0;
  };
  const PrivateKey& key = TestKey(KeySize::k1024);
  for (const EngineOffer& offer : cpu::OfferEngines()) {
    if (!offer.engine.ok()) continue;
    const auto tables = (*offer.engine)->Prepare(key);
    std::vector<uint8_t> input(key.public_key().bytes()), signature(input.size());
    input.back() = 2;
    Verdict verdict = Verdict::kFailed;
    const Task task{tables.get(), input, signature, {&verdict, 1}};
    Counter counter;
    pause_handler = &counter;
    const absl::Status status = (*offer.engine)->Sign({&task, 1}, nullptr);
    pause_handler = nullptr;
    CAPTURE(offer.name);
    CHECK((status.ok() && verdict == Verdict::kPassed));
    CHECK(counter.points >= 512 / 6);
  }
}

// One thread, in a bulk turn that passes pause points for as long as the test wants.
struct EndlessBulkTurn {
  EndlessBulkTurn() {
    bulk_engine->on_sign = [this] {
      for (; is_endless; ++points) PausePoint();
    };
    const auto clock = std::make_shared<FakeClock>();
    bulk_engine->clock = urgent_engine->clock = clock;
    bulk_engine->wave_time = urgent_engine->wave_time = 1ms;
    signer = Must(Signer::Create(
        {.engine = "bulk", .latency_engine = "urgent", .threads = 1},
        {.cpu_engines = {{"bulk", bulk_engine}, {"urgent", urgent_engine}}, .clock = clock}));
    REQUIRE_OK(signer->AddKey("k", 1, key));
  }
  ~EndlessBulkTurn() { is_endless = false; }

  Call Begin() {
    is_endless = true;
    Call call(*signer, {.key = "k"}, 1);
    REQUIRE(Eventually([&] { return points > 0; }));
    return call;
  }

  const PrivateKey& key = TestKey(KeySize::k1024);
  std::atomic<bool> is_endless = false;
  std::atomic<size_t> points = 0;
  std::shared_ptr<FakeEngine> bulk_engine = std::make_shared<FakeEngine>();
  std::shared_ptr<FakeEngine> urgent_engine = std::make_shared<FakeEngine>();
  std::unique_ptr<Signer> signer;
};

TEST_CASE_METHOD(EndlessBulkTurn, "A bulk turn stands still for an urgent call, and then goes on",
                 "[signer]") {
  const Call bulk = Begin();
  Held held(*urgent_engine);
  const Call urgent(*signer, {.key = "k", .priority = Priority::kLatency}, 1);
  urgent_engine->Batches(1);
  const size_t before = points;
  std::this_thread::sleep_for(5ms);
  CHECK(points <= before + 1);  // It may have been just past a pause point.

  held.Release();
  urgent.RequireSignedBy(key.public_key());
  CHECK(Eventually([&] { return points > before + 1; }));
  CHECK_FALSE(bulk.answered());
  is_endless = false;
  bulk.RequireSignedBy(key.public_key());
}

TEST_CASE_METHOD(EndlessBulkTurn, "A signer stops while a bulk turn is interrupted", "[signer]") {
  const Call bulk = Begin();
  Held held(*urgent_engine);
  const Call urgent(*signer, {.key = "k", .priority = Priority::kLatency}, 1);
  urgent_engine->Batches(1);
  const std::jthread stopper([&] { signer->Close(); });
  CHECK(urgent.code() == absl::StatusCode::kUnavailable);
  CHECK(bulk.code() == absl::StatusCode::kUnavailable);
  is_endless = false;
  held.Release();
}

}  // namespace
}  // namespace rnsign::testing
