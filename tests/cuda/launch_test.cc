// The steps that all GPU engines share, run on the host with faults between them.
#include <catch2/generators/catch_generators.hpp>

#include "core/test_keys.h"
#include "cuda/engines.h"
#include "cuda/row_plan.h"
#include "tests/support/host_device.h"
#include "tests/support/signing.h"

namespace rnsign::testing {
namespace {

using cuda::Kernel;
using cuda::Launch;

struct LaunchRig {
  explicit LaunchRig(std::string_view name = cuda::kKawamuraName)
      : program(HostMethod(name).programs[Index(KeySize::k1024)].front()),
        engine(NewHostEngine(name, device)) {}

  // Runs `tamper` before that kernel, and skips the kernel if it returns false.
  void Before(const Kernel& target, const std::function<bool(const Launch&)>& tamper) const {
    device->before_kernel = [target, tamper](const Kernel& kernel, const Launch& launch) {
      return kernel.entry != target.entry || tamper(launch);
    };
  }

  std::vector<Verdict> Sign(const absl::StatusCode expected = absl::StatusCode::kOk) {
    std::ranges::fill(work.verdicts, Verdict::kFailed);
    REQUIRE(work.SignOn(*engine).code() == expected);
    work.RequireRightOrBlank();
    return work.verdicts;
  }

  std::shared_ptr<HostDevice> device = std::make_shared<HostDevice>();
  cuda::Program program;
  std::shared_ptr<Engine> engine;
  // One bit short, so that s + n still fits a row.
  Work work{*engine,
            Must(PrivateKey::FromPrimes(
                {TestKey(KeySize::k1024).Factor(0).prime, PrimeFrom(PowerOfTwo(510) * 3 / 2, +1)},
                65537)),
            {7, 8, 9}};
};

constexpr Verdict kPassed = Verdict::kPassed;
constexpr Verdict kFailed = Verdict::kFailed;

TEST_CASE("A fault in one CRT half fails that signature alone", "[cuda]") {
  LaunchRig rig(GENERATE(cuda::kJeljeliName, cuda::kKawamuraName, cuda::kTensorName));
  const uint32_t prime = GENERATE(0, 1);
  rig.Before(rig.program.finish,
             [&](const Launch& launch) { return (launch.Weights(1, prime)[3] ^= 4, true); });
  REQUIRE(rig.Sign() == std::vector{kPassed, kFailed, kPassed});
}

TEST_CASE("A check that never ran releases nothing and leaves nothing on the device", "[cuda]") {
  LaunchRig rig;
  REQUIRE(rig.Sign() == std::vector(3, kPassed));  // Leaves passing verdicts in the buffers.
  Launch seen{};
  rig.Before(rig.program.check, [&](const Launch& launch) { return (seen = launch, false); });
  REQUIRE(rig.Sign() == std::vector(3, kFailed));
  REQUIRE(FromWords(std::span(seen.signatures, 3 * size_t{32})) == 0);
  REQUIRE(FromWords(std::span(seen.weights, size_t{6} * seen.channels)) == 0);
}

TEST_CASE("The GPU's check refuses a signature that is not below n", "[cuda]") {
  LaunchRig rig;
  rig.Before(rig.program.check, [&](const Launch& launch) {
    const MutableByteView row(reinterpret_cast<uint8_t*>(launch.signatures), 128);
    ToBigEndian(FromBigEndian(row) + rig.work.key.public_key().modulus(), row);
    return true;
  });
  REQUIRE(rig.Sign() == std::vector{kFailed, kPassed, kPassed});
}

TEST_CASE("The host catches a GPU that passes wrong signatures", "[cuda]") {
  LaunchRig rig;
  rig.Before(rig.program.check, [&](const Launch& launch) {
    for (size_t row = 0; row < 3; ++row) {
      launch.signatures[32 * row + 5] ^= 1;
      launch.verdicts[row] = kPassed;
    }
    return false;
  });
  REQUIRE(rig.Sign(absl::StatusCode::kInternal) == std::vector(3, kFailed));
  rig.device->before_kernel = nullptr;  // It is not trusted again.
  REQUIRE(rig.Sign(absl::StatusCode::kInternal) == std::vector(3, kFailed));
}

TEST_CASE("A device error releases nothing", "[cuda]") {
  LaunchRig rig;
  rig.Before(rig.program.check, [&](const Launch&) { return rig.device->broken = true; });
  REQUIRE(rig.Sign(absl::StatusCode::kInternal) == std::vector(3, kFailed));
}

TEST_CASE("Rows are grouped by key and padded", "[cuda]") {
  const LaunchRig rig;
  const auto other = rig.engine->Prepare(rig.work.key);
  const auto [low, high] = std::minmax<const KeyTables*>({rig.work.tables.get(), other.get()});
  std::vector<Verdict> rows(5);
  const std::vector<Task> tasks = {{.key = high, .verdicts = std::span(rows).first(2)},
                                   {.key = low, .verdicts = rows},
                                   {.key = low},
                                   {.key = high, .verdicts = std::span(rows).first(1)}};
  std::vector<std::array<size_t, 3>> found;
  for (const auto& [task, first, end] :
       cuda::PlanRows(tasks, /*key_group=*/4, /*row_multiple=*/16)) {
    found.push_back({static_cast<size_t>(task - tasks.data()), first, end});
  }
  REQUIRE(found == std::vector<std::array<size_t, 3>>{{1, 0, 8}, {0, 8, 10}, {3, 10, 16}});
}

}  // namespace
}  // namespace rnsign::testing
