// The steps that all GPU engines share, run on the host with faults between them.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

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
      : program(HostProgram(name, KeySize::k1024)), engine(NewHostEngine(name, device)) {}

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

// The engine with a check of its own, and one of those that share the other.
auto BothChecks() { return Catch::Generators::values({cuda::kTensorName, cuda::kKawamuraName}); }

MutableByteView RowOf(const uint32_t* rows, size_t row) {
  return {reinterpret_cast<uint8_t*>(const_cast<uint32_t*>(rows)) + 128 * row, 128};
}

TEST_CASE("The GPU's check refuses a signature or an input that is not below n", "[cuda]") {
  LaunchRig rig(GENERATE(BothChecks()));
  rig.Before(rig.program.check, [&](const Launch& launch) {
    for (const MutableByteView row : {RowOf(launch.signatures, 0), RowOf(launch.inputs, 2)})
      ToBigEndian(FromBigEndian(row) + rig.work.key.public_key().modulus(), row);
    return true;
  });
  REQUIRE(rig.Sign() == std::vector{kFailed, kPassed, kFailed});
}

TEST_CASE("The GPU's check judges each row of a warp by itself", "[cuda]") {
  LaunchRig rig(GENERATE(BothChecks()));
  Random random;
  rig.work = {*rig.engine, rig.work.key,
              random.EdgeThenRandomBelow(rig.work.key.public_key().modulus(), 32)};
  // Every place in a warp is struck once and spared once.
  const auto is_struck = [](size_t row) { return (row % 16 % 3 == 0) == (row < 16); };
  rig.Before(rig.program.check, [&](const Launch& launch) {
    for (size_t row = 0; row < 32; ++row) {
      if (is_struck(row))
        RowOf(row % 2 == 0 ? launch.signatures : launch.inputs, row)[4 * row + 3] ^= 1 << row % 8;
    }
    return true;
  });
  const std::vector<Verdict> verdicts = rig.Sign();
  for (size_t row = 0; row < 32; ++row)
    REQUIRE(verdicts[row] == (is_struck(row) ? kFailed : kPassed));
}

TEST_CASE("The tensor check passes nothing wrong when part of its tables is lost", "[cuda]") {
  LaunchRig rig(cuda::kTensorName);
  const size_t bytes = rig.program.image_bytes - rig.program.check_tables_at;
  // Every run of its parts: the matrix, and then four numbers of 192 bytes.
  const std::array<size_t, 6> edges = {0,           bytes - 768, bytes - 576,
                                       bytes - 384, bytes - 192, bytes};
  const size_t first = GENERATE(range(0, 5));
  const size_t end = GENERATE_COPY(range(first + 1, size_t{6}));
  rig.Before(rig.program.check, [&](const Launch& launch) {
    auto* image = static_cast<uint8_t*>(const_cast<void*>(launch.keys[0]));
    uint8_t* tables = image + launch.check_tables_at;
    std::fill(tables + edges[first], tables + edges[end], 0);
    std::ranges::fill(RowOf(launch.signatures, 0), 0);
    RowOf(launch.signatures, 1)[100] ^= 1;
    std::ranges::fill(RowOf(launch.signatures, 2), 0);
    RowOf(launch.signatures, 2).back() = 1;
    return true;
  });
  REQUIRE(rig.Sign() == std::vector(3, kFailed));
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
  REQUIRE(rig.engine->NeedsRestart());
}

TEST_CASE("A device error releases nothing, and ends the GPU's service if it sticks", "[cuda]") {
  LaunchRig rig;
  const bool sticks = GENERATE(false, true);
  rig.device->lost = sticks;
  rig.Before(rig.program.check, [&](const Launch&) { return rig.device->broken = true; });
  REQUIRE(rig.Sign(absl::StatusCode::kInternal) == std::vector(3, kFailed));
  REQUIRE(rig.engine->NeedsRestart() == sticks);

  rig.device->before_kernel = nullptr;
  rig.device->broken = false;
  REQUIRE(rig.Sign(sticks ? absl::StatusCode::kInternal : absl::StatusCode::kOk) ==
          std::vector(3, sticks ? kFailed : kPassed));
}

TEST_CASE("A batch of any size needs no new buffer, and only full launches are chained", "[cuda]") {
  LaunchRig rig(cuda::kTensorName);
  rig.Sign();
  const size_t wave = Must(rig.engine->CapacityFor(KeySize::k1024)).wave;
  const size_t chained = rig.device->chained;
  Work large(*rig.engine, rig.work.key, std::vector<BigInt>(7 * wave, 5));
  large.tables = std::move(rig.work.tables);  // They are on the device already.
  const size_t allocations = rig.device->Allocations();
  REQUIRE_OK(large.SignOn(*rig.engine));
  large.RequireAllRight();
  CHECK(rig.device->Allocations() == allocations);
  CHECK(rig.device->chained == chained + 3);

  LaunchRig urgent(cuda::kJeljeliName);
  urgent.Sign();
  CHECK(urgent.device->chained == 0);
}

TEST_CASE("Rows are grouped by key, padded, and split between launches", "[cuda]") {
  const LaunchRig rig;
  const auto other = rig.engine->Prepare(rig.work.key);
  const auto [low, high] = std::minmax<const KeyTables*>({rig.work.tables.get(), other.get()});
  std::vector<Verdict> verdicts(30);
  Bytes numbers(verdicts.size());
  const auto task = [&](const KeyTables* key, size_t first, size_t count) {
    const MutableByteView part = std::span(numbers).subspan(first, count);
    return Task{key, part, part, std::span(verdicts).subspan(first, count)};
  };
  const std::vector tasks = {task(high, 0, 2), task(low, 2, 5), task(low, 7, 0), task(high, 7, 23)};

  // Of each placement: its launch, first verdict, count, first row and end row.
  std::vector<std::array<size_t, 5>> found;
  const auto plans =
      cuda::PlanLaunches(tasks, {.key_group = 4, .row_multiple = 8, .most_rows = 16});
  for (size_t launch = 0; launch < plans.size(); ++launch) {
    for (const auto& [part, first_row, end_row] : plans[launch]) {
      const size_t first = part.verdicts.data() - verdicts.data();
      REQUIRE((part.inputs.data() == &numbers[first] && part.signatures.data() == &numbers[first]));
      found.push_back({launch, first, part.verdicts.size(), first_row, end_row});
    }
  }
  REQUIRE(found == std::vector<std::array<size_t, 5>>{{0, 2, 5, 0, 8},
                                                      {0, 0, 2, 8, 10},
                                                      {0, 7, 6, 10, 16},
                                                      {1, 13, 16, 0, 16},
                                                      {2, 29, 1, 0, 8}});
}

}  // namespace
}  // namespace rnsign::testing
