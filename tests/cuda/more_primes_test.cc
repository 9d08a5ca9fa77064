// Keys with three and four primes, on power kernels that were compiled for two.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "core/test_keys.h"
#include "cuda/cuda_device.h"
#include "cuda/engines.h"
#include "cuda/gpu_engine.h"
#include "cuda/key_sizes.h"
#include "tests/support/host_device.h"
#include "tests/support/signing.h"

namespace rnsign::testing {
namespace {

using enum KeySize;

constexpr std::array kSizesWithMorePrimes = {k2048x3, k3072x3, k4096x3, k4096x4};

// Each prime is the next one below 2^bits, or, for a negative number, above 2^(-bits - 1).
PrivateKey KeyWithPrimesOf(const std::vector<int>& lengths, uint64_t exponent) {
  std::vector<BigInt> primes;
  for (size_t i = 0; i < lengths.size(); ++i) {
    const int bits = lengths[i];
    const int direction = bits > 0 ? -1 : +1;
    const BigInt edge = PowerOfTwo(bits > 0 ? bits : -bits - 1);
    const BigInt& start = i > 0 && lengths[i - 1] == bits ? primes.back() : edge;
    primes.push_back(PrimeFrom(start + direction, direction, exponent));
  }
  return Must(PrivateKey::FromPrimes(primes, exponent));
}

// The largest key of that size, and one whose primes are as unequal as it allows.
std::array<PrivateKey, 2> ExtremeKeys(KeySize size) {
  const auto bits = static_cast<int>(ModulusBits(size));
  const auto count = static_cast<int>(PrimeCount(size));
  std::vector<int> largest(count, bits / count);
  largest.back() += bits % count;
  std::vector<int> unequal(count, -static_cast<int>(PrimeBits(size)));
  unequal.front() = -256;
  return {KeyWithPrimesOf(largest, 65537), KeyWithPrimesOf(unequal, 3)};
}

// With the largest key, the words of the first are nearly all ones.
std::vector<BigInt> ExtremeInputs(const PrivateKey& key, size_t count) {
  const BigInt& n = key.public_key().modulus();
  const BigInt last = key.Factor(key.prime_count() - 1).prime;
  Random random;
  std::vector<BigInt> inputs = {n - 2, random.Below(n), n / last, last,
                                PowerOfTwo(BitLength(n) - 1) - 1};
  std::ranges::move(random.EdgeThenRandomBelow(n, count), std::back_inserter(inputs));
  inputs.resize(count);
  return inputs;
}

// All in one call. The key between the other two has a damaged table.
void SignUnderExtremeKeys(Engine& engine, KeySize size, size_t count, size_t region) {
  CAPTURE(NameOf(size), count, region);
  const auto [largest, unequal] = ExtremeKeys(size);
  REQUIRE((largest.size() == size && unequal.size() == size));
  Work first(engine, largest, ExtremeInputs(largest, count));
  Work damaged(engine, TestKey(size), {Random().Below(TestKey(size).public_key().modulus())});
  Work last(engine, unequal, ExtremeInputs(unequal, count));
  const std::span<std::byte> table = damaged.tables->SecretRegions().at(region);
  for (std::byte& byte : table) byte ^= std::byte{1};
  REQUIRE_OK(engine.Sign(std::array{first.AsTask(), damaged.AsTask(), last.AsTask()}, nullptr));
  first.RequireAllRight();
  last.RequireAllRight();
  REQUIRE(damaged.passed() == 0);
  damaged.RequireRightOrBlank();
}

// Each engine gets one size, to save time. The conformance test has them all with a plain key.
TEST_CASE("More primes on the host: extreme keys and inputs share a launch with a damaged key",
          "[cuda]") {
  const auto [name, size, count] = GENERATE(table<std::string_view, KeySize, size_t>(
      {{cuda::kJeljeliName, k3072x3, 1},
       {cuda::kKawamuraName, k3072x3, 6},  // The primes of row 10 lie in two blocks.
       {cuda::kTensorName, k4096x4, 5}}));
  CAPTURE(name);
  SignUnderExtremeKeys(*NewHostEngine(name), size, count, /*region=*/3);
}

void SignOnDevice(std::string_view name) {
  const std::vector<EngineOffer> offers = cuda::OfferEngines({0});
  const EngineOffer& offer = *std::ranges::find(offers, name, &EngineOffer::name);
  if (!offer.engine.ok()) SKIP(offer.engine.status().message());
  size_t region = 0;
  for (const KeySize size : kSizesWithMorePrimes)
    SignUnderExtremeKeys(**offer.engine, size, /*count=*/17, region++);
}

TEST_CASE("gpu-jeljeli with more primes, on the device", "[cuda][device]") {
  SignOnDevice(cuda::kJeljeliName);
}
TEST_CASE("gpu-kawamura with more primes, on the device", "[cuda][device]") {
  SignOnDevice(cuda::kKawamuraName);
}
TEST_CASE("gpu-tensor with more primes, on the device", "[cuda][device]") {
  SignOnDevice(cuda::kTensorName);
}

TEST_CASE("gpu-tensor with more primes, on the device, in every shape that fits",
          "[cuda][device]") {
  const auto device = cuda::OpenCudaDevice(0);
  if (!device.ok()) SKIP(device.status().message());
  const auto guarded = std::make_shared<cuda::GuardedDevice>(*device);
  size_t shapes = 0;
  for (const auto& programs :
       {cuda::DeviceMethods().back().programs, cuda::AlternativeTensorPrograms()}) {
    for (const cuda::Program& program : programs) {
      if (IsCommon(program.size) ||
          absl::IsFailedPrecondition((*device)->Load(program.power).status()))
        continue;
      CAPTURE(program.shape, NameOf(program.size));
      const auto engine = Must(cuda::NewGpuEngine(guarded, {cuda::kTensorName, {program}}));
      const PrivateKey& key = TestKey(program.size);
      const auto tables = engine->Prepare(key);
      KnownAnswers answers(key.public_key(), program.key_group + 9);
      REQUIRE_OK(engine->Sign(std::array{answers.NewTask(*tables)}, nullptr));
      REQUIRE(answers.Solved());
      ++shapes;
    }
  }
  if (shapes == 0) SKIP("this GPU has no INT8 tensor cores of the kind that is needed");
}

// The power kernel never runs here.
TEST_CASE("A folded input is congruent to the input, and is wiped", "[cuda]") {
  const KeySize size = GENERATE(k3072x3, k4096x3, k4096x4);
  const PrivateKey key = ExtremeKeys(size).at(size == k4096x3 ? 1 : 0);
  const std::vector<BigInt> inputs = ExtremeInputs(key, 15);
  const cuda::Program& program = HostProgram(cuda::kKawamuraName, size);
  const auto device = std::make_shared<HostDevice>();
  cuda::Launch seen{};
  std::vector<BigInt> operands;
  device->before_kernel = [&](const cuda::Kernel& kernel, const cuda::Launch& launch) {
    seen = launch;
    if (kernel.entry != program.power.entry) return kernel.entry == program.fold.value().entry;
    for (uint32_t i = 0; i < inputs.size() * launch.primes; ++i) {
      const auto* sum =
          reinterpret_cast<const uint8_t*>(launch.Weights(i / launch.primes, i % launch.primes));
      const size_t bytes = sizeof(uint32_t) * program.operand_words;
      operands.emplace_back(FromBigEndian({sum, bytes})
                            << (ModulusBits(cuda::PowerSizeOf(size)) - 8 * bytes));
    }
    return false;
  };
  const auto engine = NewHostEngine(cuda::kKawamuraName, device);
  Work work(*engine, key, inputs);
  REQUIRE_OK(work.SignOn(*engine));

  REQUIRE(operands.size() == inputs.size() * key.prime_count());
  for (size_t i = 0; i < operands.size(); ++i) {
    CAPTURE(NameOf(size), i);
    REQUIRE(Mod(operands[i] - inputs[i / seen.primes], key.Factor(i % seen.primes).prime) == 0);
  }
  CHECK(FromWords(std::span(seen.weights, operands.size() * seen.channels)) == 0);
  CHECK(work.passed() == 0);
}

TEST_CASE("A fault in one prime's folded input fails that signature alone", "[cuda]") {
  const cuda::Program& program = HostProgram(cuda::kKawamuraName, k3072x3);
  const auto device = std::make_shared<HostDevice>();
  device->before_kernel = [&](const cuda::Kernel& kernel, const cuda::Launch& launch) {
    for (uint32_t prime = 0; prime < 3 && kernel.entry == program.power.entry; ++prime)
      launch.Weights(2 * prime + 1, prime)[5] ^= 4;
    return true;
  };
  const auto engine = NewHostEngine(cuda::kKawamuraName, device);
  Work work(*engine, TestKey(k3072x3), {2, 3, 4, 5, 6, 7});
  REQUIRE_OK(work.SignOn(*engine));
  work.RequireRightOrBlank();
  for (size_t row = 0; row < 6; ++row)
    CHECK((work.verdicts[row] == Verdict::kPassed) == (row % 2 == 0));
}

TEST_CASE("Sizes with more primes share power kernels and constants, and fit the key cache",
          "[cuda]") {
  for (const cuda::Method& method : cuda::DeviceMethods()) {
    for (const cuda::Program& program : method.programs) {
      CAPTURE(method.name, program.shape, NameOf(program.size));
      const auto lender = std::ranges::find_if(method.programs, [&](const cuda::Program& other) {
        return other.shape == program.shape && other.size == cuda::PowerSizeOf(program.size);
      });
      REQUIRE(lender != method.programs.end());
      CHECK((program.power.entry == lender->power.entry && program.constants == lender->constants));
      CHECK(cuda::kKeyCacheBytes / program.image_bytes > 1000);
    }
  }
}

}  // namespace
}  // namespace rnsign::testing
