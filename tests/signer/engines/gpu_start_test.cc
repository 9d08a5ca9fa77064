// When a signer that does not measure at load starts its GPU, and that it never waits for it.
#include <catch2/generators/catch_generators.hpp>

#include "signer/engines/backlog.h"
#include "tests/support/fake_machine.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

// A CPU that signs 1,000 rows a second.
struct BusyCpu {
  void Work(Seconds busy, Seconds idle = {}) {
    backlog.Note(now, /*waiting_rows=*/100);
    backlog.CountSigned(static_cast<size_t>(busy / 1ms));
    backlog.Note(now = After(now, busy), 0);
    backlog.Note(now = After(now, idle), 0);
  }

  Time now;
  Backlog backlog;
};

TEST_CASE_METHOD(BusyCpu, "Work of known length gets the GPU if what is left is long", "[signer]") {
  CHECK_FALSE(backlog.RepaysGpuStart(1'000'000));  // The CPU may yet keep up with the input.
  Work(200ms);
  CHECK(backlog.RepaysGpuStart(2500));
  CHECK_FALSE(backlog.RepaysGpuStart(1500));
  Work(1500ms);
  CHECK_FALSE(backlog.RepaysGpuStart(100));
}

TEST_CASE_METHOD(BusyCpu, "Work of unknown length gets the GPU after a lasting backlog",
                 "[signer]") {
  for (int burst = 0; burst < 1000; ++burst) {
    Work(300ms);
    REQUIRE_FALSE(backlog.RepaysGpuStart(std::nullopt));
    Work(0ms, 1s);
  }
  Work(600ms, 100ms);
  CHECK_FALSE(backlog.RepaysGpuStart(std::nullopt));
  Work(600ms);
  CHECK(backlog.RepaysGpuStart(std::nullopt));
}

TEST_CASE_METHOD(FakeMachine, "A trickle gets the CPU's engines timed, and never starts the GPU",
                 "[signer]") {
  REQUIRE_OK(TryToStart({.measure_at_load = false}));
  Sign(10);
  CHECK(third->Batches().empty());
  for (int i = 0; i < 300; ++i) Sign(1);
  CHECK(Eventually([&] { return Mentions(log.text(), "third is ready for RSA-1024"); }));
  signer.reset();
  CHECK(gpu_starts == 0);
}

TEST_CASE_METHOD(FakeMachine, "The work that is expected decides whether the GPU starts",
                 "[signer]") {
  const auto [expected, priority, starts] =
      GENERATE(table<size_t, Priority, bool>({{40, Priority::kBulk, false},
                                              {4000, Priority::kBulk, true},
                                              {4000, Priority::kLatency, false}}));
  REQUIRE_OK(TryToStart({.measure_at_load = false}));
  signer->ExpectSignatures(expected);
  Sign(40, priority);
  if (starts) REQUIRE(Eventually([&] { return gpu_starts > 0; }));
  signer.reset();
  CHECK(gpu_starts == int{starts});
}

TEST_CASE_METHOD(FakeMachine, "A named GPU or GPU engine is started at once", "[signer]") {
  SignerOptions options = GENERATE(SignerOptions{.gpus = std::vector{0}},
                                   SignerOptions{.small_batch_engine = "gpu-other"});
  options.measure_at_load = false;
  REQUIRE_OK(TryToStart(options));
  CHECK(gpu_starts == 1);
}

TEST_CASE_METHOD(FakeMachine, "Closing wipes the keys, and waits for no GPU that has had none",
                 "[signer]") {
  const bool is_being_timed = GENERATE(false, true);
  gpu_may_start = is_being_timed;
  const Held held(*gpu_quick);
  REQUIRE_OK(TryToStart({.measure_at_load = false}));
  const std::weak_ptr<SigningKey> loaded = signer->keys()->Get("k", 1);
  signer->ExpectSignatures(4000);
  Sign(40);
  REQUIRE(Eventually([&] { return gpu_starts > 0; }));
  if (is_being_timed) REQUIRE(gpu_quick->Batches(1).size() == 1);

  CHECK_FALSE(signer->Close());
  CHECK(loaded.expired());
  gpu_may_start = true;
}

TEST_CASE_METHOD(FakeMachine, "Closing is complete once a GPU has had a key", "[signer]") {
  REQUIRE_OK(TryToStart({.measure_at_load = false}));
  const std::weak_ptr<SigningKey> loaded = signer->keys()->Get("k", 1);
  REQUIRE(Eventually(
      [&] { return Sign(64), SignaturesOf("gpu-quick") + SignaturesOf("gpu-other") > 0; }));
  CHECK(signer->Close());
  CHECK(loaded.expired());
}

}  // namespace
}  // namespace rnsign::testing
