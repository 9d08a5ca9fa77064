// GPU engines under a real signer, on a stand-in device that fails.
#include <catch2/generators/catch_generators.hpp>

#include "core/test_keys.h"
#include "cuda/engines.h"
#include "cuda/gpu_engine.h"
#include "tests/support/fakes.h"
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
