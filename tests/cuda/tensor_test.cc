// What is particular to gpu-tensor: its shapes, its two units and its bounds.
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "core/test_keys.h"
#include "cuda/cuda_device.h"
#include "cuda/engines.h"
#include "cuda/gpu_engine.h"
#include "cuda/key_sizes.h"
#include "cuda/tensor_bases.h"
#include "cuda/window_table.h"
#include "tests/support/fibers.h"
#include "tests/support/host_device.h"
#include "tests/support/signing.h"

namespace rnsign::testing {
namespace {

using cuda::kTensorName;

constexpr cuda::DeviceTraits kB200{100, 232'448};
constexpr cuda::DeviceTraits kA100{80, 166'912};
constexpr cuda::DeviceTraits kL4{89, 101'376};
constexpr cuda::DeviceTraits kT4{75, 65'536};

void RequireRight(const cuda::Program& program, std::shared_ptr<cuda::Device> device,
                  size_t count) {
  CAPTURE(program.shape);
  const auto engine = Must(cuda::NewGpuEngine(
      std::make_shared<cuda::GuardedDevice>(std::move(device)), {kTensorName, {program}}));
  REQUIRE(Must(engine->CapacityFor(program.size)).shape == program.shape);
  const PrivateKey& key = TestKey(program.size);
  Work work(*engine, key, Random().EdgeThenRandomBelow(key.public_key().modulus(), count));
  REQUIRE_OK(work.SignOn(*engine));
  work.RequireAllRight();
}

// At each size with two primes; empty where nothing fits. The other sizes must follow those.
std::vector<std::string_view> ShapesChosen(cuda::DeviceTraits traits,
                                           const std::vector<std::string>& named = {}) {
  const cuda::Method method = cuda::DeviceMethodsIn(named).back();
  REQUIRE(method.name == kTensorName);
  const auto engine = cuda::NewGpuEngine(
      std::make_shared<cuda::GuardedDevice>(std::make_shared<HostDevice>(traits)), method);
  std::vector<std::string_view> shapes;
  if (!engine.ok()) return shapes;
  const auto shape_at = [&](KeySize size) {
    return (*engine)->CapacityFor(size).value_or(Capacity{}).shape;
  };
  std::ranges::transform(kCommonKeySizes, std::back_inserter(shapes), shape_at);
  for (const KeySize size : cuda::kGpuKeySizes)
    CHECK(shape_at(size) == shape_at(cuda::PowerSizeOf(size)));
  return shapes;
}

// The conformance test takes the twins of wgmma, and ptxrun the other shapes.
TEST_CASE("gpu-tensor on the host: the twins of mma.sync agree with GMP", "[cuda]") {
  const auto programs = HostMethod(kTensorName).programs;
  const auto program = std::ranges::find(programs, "1024-mma", &cuda::Program::shape);
  REQUIRE(program != programs.end());
  RequireRight(*program, std::make_shared<HostDevice>(kB200), 16);
}

TEST_CASE("gpu-tensor on the device: every shape that fits agrees with GMP", "[cuda][device]") {
  const auto device = cuda::OpenCudaDevice(0);
  if (!device.ok()) SKIP(device.status().message());
  size_t shapes = 0;
  for (const auto& programs :
       {cuda::DeviceMethods().back().programs, cuda::AlternativeTensorPrograms()}) {
    for (const cuda::Program& program : programs) {
      if (!IsCommon(program.size)) continue;  // See more_primes_test.cc.
      if (absl::IsFailedPrecondition((*device)->Load(program.power).status())) continue;
      RequireRight(program, *device, program.key_group + 9);
      ++shapes;
    }
  }
  if (shapes == 0) SKIP("this GPU has no INT8 tensor cores of the kind that is needed");
}

TEST_CASE("Each GPU gets the first tensor shape that fits it", "[cuda]") {
  using Names = std::vector<std::string_view>;
  CHECK(ShapesChosen(kH100) == Names{"1024-wgmma", "2048-wgmma", "3072-wgmma", "4096-wgmma"});
  CHECK(ShapesChosen(kB200) == Names{"1024-mma", "2048-mma", "3072-mma-local", "4096-mma-local"});
  CHECK(ShapesChosen(kA100) ==
        Names{"1024-mma", "2048-mma-local", "3072-mma-local", "4096-mma-local"});
  CHECK(ShapesChosen(kL4) == Names{"1024-mma-local", "2048-mma-local", "3072-mma-local", ""});
  CHECK(ShapesChosen(kT4).empty());
}

TEST_CASE("A named tensor shape runs, or nothing does at its size", "[cuda]") {
  const cuda::TensorShape shape = GENERATE(from_range(cuda::TensorShapes()));
  const std::vector named = {std::string(shape.name)};
  REQUIRE_OK(cuda::CheckTensorShapes(named));
  CHECK(ShapesChosen(kH100, named).at(Index(shape.size)) == shape.name);
  if (shape.unit == cuda::TensorUnit::kWgmma)
    CHECK(ShapesChosen(kB200, named).at(Index(shape.size)).empty());
}

TEST_CASE("Tensor shapes are refused by name if unknown or in conflict", "[cuda]") {
  CHECK(Mentions(cuda::CheckTensorShapes({"2048-fast"}), "'2048-fast'; choose from 1024-wgmma, "));
  CHECK(Mentions(cuda::CheckTensorShapes({"2048-mma", "3072-wgmma", "2048-wgmma"}),
                 "2048-mma and 2048-wgmma are both for RSA-2048"));
}

TEST_CASE("A size that does not fit is left to gpu-kawamura", "[cuda]") {
  const auto device = std::make_shared<HostDevice>(kL4);
  CHECK(Mentions(NewHostEngine(kTensorName, device)->CapacityFor(KeySize::k4096).status(),
                 "shared memory"));
  for (const cuda::Program& program : HostMethod(cuda::kKawamuraName).programs)
    CHECK(program.power.CheckFit(kT4).ok());
}

// Blocks on the host are too small for their tables to overflow shared memory.
TEST_CASE("A window table in two memories gives each thread its own words, and is wiped",
          "[cuda]") {
  static constexpr uint32_t kThreads = 64;
  using Table = cuda::WindowTable<3, 12, cuda::SharedPart{8, kThreads, /*offset=*/32}>;
  static std::atomic<size_t> right;
  right = 0;
  const auto body = [](cuda::Launch /*unused*/) {
    const auto value = [](uint32_t entry, uint32_t word) {
      return cuda::simt::Thread() << 16 | entry << 8 | word;
    };
    {
      Table table;
      for (uint32_t i = 0; i < 36; ++i) table.At(i / 12, i % 12) = value(i / 12, i % 12);
      cuda::simt::SyncBlock();
      for (uint32_t i = 0; i < 48; ++i)
        right += table.Select(i / 12, i % 12, {}, value(3, i % 12)) == value(i / 12, i % 12);
    }
    cuda::simt::SyncBlock();
    const std::span shared(cuda::simt::SharedMemory() + 32, Table::kSharedBytes);
    right += std::ranges::count(shared, std::byte{0}) == Table::kSharedBytes;
  };
  RunOnFibers({body, kThreads, 32 + Table::kSharedBytes, {}}, 1, {});
  REQUIRE(right == size_t{kThreads} * 49);
}

// Those of the matrix from B to A are asserted when the bases are made.
TEST_CASE("The tensor bounds hold at their worst", "[cuda]") {
  const size_t bits = GENERATE(512, 1024, 1536, 2048);
  const cuda::TensorBases& bases = cuda::TensorBases::For(bits);
  const BigInt w = PowerOfTwo(32);
  const BigInt bytes = bases.byte_sum();

  // The largest operands, with the largest quotient, give a result that is no larger.
  const BigInt& a = bases.a().product();
  const BigInt operand = 2 * bytes * PowerOfTwo(bits);
  CHECK((operand * operand + bytes * a * PowerOfTwo(bits)) / a <= operand);

  const BigInt residue = PowerOfTwo(31) - 1;
  for (const uint32_t m : bases.b().moduli()) {
    const BigInt radix = w % m;
    const BigInt low = bytes * (radix - 1);
    const BigInt high = bytes * ((m - 1) / radix);
    REQUIRE((radix <= 65536 && (m - 1) / radix < 65536 && low < w));
    REQUIRE((residue * residue + low + w * high + (w - 1) * m) / w <= residue);
  }
}

}  // namespace
}  // namespace rnsign::testing
