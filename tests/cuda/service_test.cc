// GPU engines under a real signer, on a stand-in device that fails.
#include <absl/strings/str_split.h>
#include <catch2/generators/catch_generators.hpp>

#include "core/test_keys.h"
#include "cuda/engines.h"
#include "cuda/gpu_engine.h"
#include "tests/support/fake_machine.h"
#include "tests/support/host_device.h"
#include "tests/support/signing.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;

TEST_CASE("A GPU that fails loses no request, and leaves service", "[cuda]") {
  // The fake clock stands still for the GPU, so it looks the quicker.
  const auto clock = std::make_shared<FakeClock>();
  const auto cpu = std::make_shared<FakeEngine>();
  cpu->clock = clock;
  cpu->wave_time = 1ms;
  const auto device = std::make_shared<HostDevice>();
  const auto guarded = std::make_shared<cuda::GuardedDevice>(device, /*time_limit=*/20ms);
  const auto gpu_engines = [&](const std::vector<int>& /*gpus*/) {
    return std::vector<EngineOffer>{
        {"gpu-a", cuda::NewGpuEngine(guarded, HostMethod(cuda::kJeljeliName)), 0},
        {"gpu-b", cuda::NewGpuEngine(guarded, HostMethod(cuda::kJeljeliName)), 0}};
  };
  const CapturedLog log;
  const auto signer = Must(Signer::Create({}, {.cpu_engines = {{"cpu", cpu}},
                                               .gpu_engines = gpu_engines,
                                               .clock = clock,
                                               .first_retest = 1h}));
  const PrivateKey& key = TestKey(KeySize::k1024);
  REQUIRE_OK(signer->AddKey("k", 1, key));
  Call(*signer, {.key = "k"}, 2).RequireSignedBy(key.public_key());
  REQUIRE(ReportOf(*signer, "gpu-a").signatures == 2);

  const std::string fault = GENERATE("broken", "lost", "hung");
  CAPTURE(fault);
  if (fault == "lost") device->broken = true;
  device->before_kernel = [&](const auto& /*kernel*/, const auto& /*launch*/) {
    (fault == "hung" ? device->hung : device->broken) = true;
    return false;
  };
  const std::vector<Call> calls = {{*signer, {.key = "k"}, 3}, {*signer, {.key = "k"}, 4}};
  for (const Call& call : calls) call.RequireSignedBy(key.public_key());
  CHECK(ReportOf(*signer, "cpu").signatures == 7);
  CHECK_FALSE(ReportOf(*signer, "gpu-a").available);
  CHECK_FALSE(ReportOf(*signer, "gpu-b").available);
  CHECK(Mentions(log.text(), "gpu-b on GPU 0 is set aside for all keys"));
  CHECK(Eventually(
      [&] { return log.text().find(fault == "hung" ? "hung" : "broken") != std::string::npos; }));
}

// A GPU engine says which sizes it takes, and a quicker one signs.
class StandInForGpu final : public Engine {
 public:
  absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
    RNSIGN_TRY(gpu_->CapacityFor(size).status());
    return quick_.CapacityFor(size);
  }
  std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
    return quick_.Prepare(key);
  }
  absl::Status Sign(std::span<const Task> tasks, Partner* partner) override {
    return quick_.Sign(tasks, partner);
  }

 private:
  std::shared_ptr<Engine> gpu_ = NewHostEngine(cuda::kKawamuraName);
  FakeEngine quick_;
};

struct MachineWithGpu : FakeMachine {
  MachineWithGpu() {
    cpu_offers.resize(1);
    gpu_offers = {{"gpu-a", std::make_shared<StandInForGpu>(), 0},
                  {"gpu-a", std::make_shared<StandInForGpu>(), 1}};
  }

  std::vector<std::string> Warnings() const {
    std::vector<std::string> lines = absl::StrSplit(log.text(), '\n');
    std::erase_if(lines,
                  [](const std::string& line) { return !Mentions(line, "stays on the CPU"); });
    return lines;
  }

  // Five primes make it a size that no GPU takes, however short they are.
  static PrivateKey FivePrimes() {
    std::vector<BigInt> primes = {PrimeFrom(PowerOfTwo(256), +1)};
    while (primes.size() < 5) primes.push_back(PrimeFrom(primes.back() + 2, +1));
    return Must(PrivateKey::FromPrimes(primes, 65537));
  }
};

TEST_CASE_METHOD(MachineWithGpu, "The log says once that a key stays on the CPU", "[cuda]") {
  const bool starts_late = GENERATE(false, true);
  REQUIRE_OK(TryToStart({.measure_at_load = !starts_late}));
  REQUIRE_OK(signer->AddKey("five", 1, FivePrimes()));
  REQUIRE_OK(signer->AddKey("three", 1, TestKey(KeySize::k2048x3)));
  if (starts_late) {
    CHECK(Warnings().empty());
    signer->ExpectSignatures(4000);
    Sign(40);
    REQUIRE(Eventually([&] { return !Warnings().empty(); }));
  }
  REQUIRE_OK(signer->AddKey("later", 1, FivePrimes()));
  signer.reset();
  const std::vector<std::string> warnings = Warnings();
  REQUIRE(warnings.size() == 2);
  CHECK(Mentions(warnings[0], "'five'"));
  CHECK(Mentions(warnings[1], "'later'"));
}

TEST_CASE_METHOD(MachineWithGpu, "With no GPU in use, the log says nothing of it", "[cuda]") {
  gpu_offers = {{"gpu-a", absl::FailedPreconditionError("there is no driver"), 0}};
  REQUIRE_OK(TryToStart({}));
  REQUIRE_OK(signer->AddKey("five", 1, FivePrimes()));
  CHECK(Warnings().empty());
}

TEST_CASE_METHOD(MachineWithGpu, "A named GPU engine says which keys it takes", "[cuda]") {
  REQUIRE_OK(TryToStart({.small_batch_engine = "gpu-a"}));
  const absl::Status refusal = signer->AddKey("five", 1, FivePrimes());
  CHECK(Mentions(refusal, "gpu-a on GPU 0 cannot take key 'five'"));
  CHECK(Mentions(refusal, "up to 4096 bits, with two, three or four primes"));
  CHECK(Warnings().empty());
}

TEST_CASE("The device keeps the keys used last, and pins those of a launch", "[cuda]") {
  const auto device = std::make_shared<HostDevice>();
  const cuda::Method& method = HostMethod(cuda::kJeljeliName);
  const PrivateKey& key = TestKey(KeySize::k1024);
  const size_t image = HostProgram(cuda::kJeljeliName, key.size()).key_image(key).size();
  const auto engine = Must(cuda::NewGpuEngine(std::make_shared<cuda::GuardedDevice>(device), method,
                                              /*cache_bytes=*/2 * image));
  std::deque<Work> works;
  for (int i = 0; i < 4; ++i) works.emplace_back(*engine, key, std::vector<BigInt>{i + 2});

  const auto uploads_for = [&](std::initializer_list<size_t> chosen) {
    const size_t before = device->Allocated(image);
    std::vector<Task> tasks;
    for (const size_t i : chosen) {
      works[i].verdicts = {Verdict::kFailed};
      tasks.push_back(works[i].AsTask());
    }
    REQUIRE_OK(engine->Sign(tasks, nullptr));
    for (const size_t i : chosen) works[i].RequireAllRight();
    return device->Allocated(image) - before;
  };
  CHECK(uploads_for({0, 1}) == 2);
  CHECK(uploads_for({0}) == 0);
  CHECK(uploads_for({2}) == 1);
  CHECK(uploads_for({0}) == 0);
  CHECK(uploads_for({1}) == 1);
  CHECK(uploads_for({0, 1, 2, 3}) >= 2);  // More keys than the cache holds.
  CHECK(device->Live(image) == 2);
  works.clear();
  CHECK(device->Live(image) == 0);
}

}  // namespace
}  // namespace rnsign::testing
