// What is particular to gpu-tensor: its shapes, its two units and its bounds.
#include <catch2/generators/catch_generators.hpp>

#include "core/test_keys.h"
#include "cuda/cuda_device.h"
#include "cuda/engines.h"
#include "cuda/gpu_engine.h"
#include "cuda/tensor_extension.h"
#include "tests/support/host_device.h"
#include "tests/support/signing.h"

namespace rnsign::testing {
namespace {

using cuda::kTensorName;

constexpr cuda::DeviceTraits kA100{80, 166'912};
constexpr cuda::DeviceTraits kL4{89, 101'376};
constexpr cuda::DeviceTraits kT4{75, 65'536};

std::shared_ptr<Engine> NewEngine(cuda::Method method, KeySize size, const cuda::Program& program,
                                  std::shared_ptr<cuda::Device> device) {
  method.programs = {};
  method.programs[Index(size)] = {program};
  return Must(cuda::NewGpuEngine(std::make_shared<cuda::GuardedDevice>(std::move(device)), method));
}

void RequireRight(Engine& engine, KeySize size, size_t count) {
  const PrivateKey& key = TestKey(size);
  Work work(engine, key, Random().EdgeThenRandomBelow(key.public_key().modulus(), count));
  REQUIRE_OK(work.SignOn(engine));
  work.RequireAllRight();
}

TEST_CASE("gpu-tensor on the host: every mma.sync shape agrees with GMP", "[cuda]") {
  const KeySize size = GENERATE(KeySize::k1024, KeySize::k2048, KeySize::k3072, KeySize::k4096);
  size_t shapes = 0;
  for (const cuda::Program& program : HostMethod(kTensorName).programs[Index(size)]) {
    if (!program.power.CheckFit(kA100).ok()) continue;
    RequireRight(
        *NewEngine(HostMethod(kTensorName), size, program, std::make_shared<HostDevice>(kA100)),
        size, 16);
    ++shapes;
  }
  REQUIRE(shapes > 0);
}

TEST_CASE("gpu-tensor on the host: a whole RSA-2048 block of the H100's shape agrees with GMP",
          "[cuda]") {
  const cuda::Program program = FullTensorProgramOnHost();
  const cuda::Method real = cuda::DeviceMethods().back();
  REQUIRE(real.programs[Index(KeySize::k2048)].front().power.shared_bytes ==
          program.power.shared_bytes);
  RequireRight(*NewEngine(real, KeySize::k2048, program, std::make_shared<HostDevice>()),
               KeySize::k2048, program.key_group);
}

TEST_CASE("gpu-tensor on the device: every shape that fits agrees with GMP", "[cuda][device]") {
  const auto device = cuda::OpenCudaDevice(0);
  if (!device.ok()) SKIP(device.status().message());
  const cuda::Method method = cuda::DeviceMethods().back();
  size_t shapes = 0;
  for (const KeySize size : kRegularKeySizes) {
    for (const cuda::Program& program : method.programs[Index(size)]) {
      if (!(*device)->Load(program.power).ok()) continue;
      RequireRight(*NewEngine(method, size, program, *device), size, program.key_group + 9);
      ++shapes;
    }
  }
  if (shapes == 0) SKIP("this GPU has no INT8 tensor cores of the kind that is needed");
}

TEST_CASE("Each GPU gets the first tensor shape that fits it", "[cuda]") {
  const cuda::Method method = cuda::DeviceMethods().back();
  REQUIRE(method.name == kTensorName);
  const auto choices = [&](cuda::DeviceTraits traits) {
    std::vector<int> chosen;
    for (const auto& programs : method.programs) {
      const auto fit = std::ranges::find_if(
          programs, [&](const auto& program) { return program.power.CheckFit(traits).ok(); });
      chosen.push_back(fit == programs.end() ? -1 : static_cast<int>(fit - programs.begin()));
    }
    return chosen;
  };
  CHECK(choices(kH100) == std::vector{0, 0, 0, 0});
  CHECK(choices({100, 232'448}) == std::vector{1, 1, 1, 1});
  CHECK(choices(kA100) == std::vector{1, 2, 1, 1});
  CHECK(choices(kL4) == std::vector{2, 2, 1, -1});
  CHECK(choices(kT4) == std::vector{-1, -1, -1, -1});
}

TEST_CASE("A size that does not fit is left to gpu-kawamura", "[cuda]") {
  const auto device = std::make_shared<HostDevice>(kL4);
  CHECK(NewHostEngine(kTensorName, device)->CapacityFor(KeySize::k3072).ok());
  CHECK(Mentions(NewHostEngine(kTensorName, device)->CapacityFor(KeySize::k4096).status(),
                 "shared memory"));
  for (const KeySize size : kRegularKeySizes) {
    CHECK(HostMethod(cuda::kKawamuraName).programs[Index(size)].front().power.CheckFit(kT4).ok());
  }
}

TEST_CASE("Byte planes join exactly at their largest", "[cuda]") {
  constexpr auto kMost = static_cast<uint32_t>(cuda::MaxPlaneSum(72));
  for (uint32_t pattern = 0; pattern < 16; ++pattern) {
    const auto plane = [&](int i) { return (pattern >> i & 1) * kMost; };
    uint64_t expected = 0;
    for (int i = 0; i < 4; ++i) expected += uint64_t{plane(i)} << (8 * i);
    REQUIRE(cuda::JoinPlanes(plane(0), plane(1), plane(2), plane(3)) == expected);
  }
}

template <KeySize kSize>
void RequireTensorBounds() {
  using Builder = cuda::TensorBuilder<kSize>;
  const auto& [a, b] = Builder::Bases();
  // The largest operands, with the largest quotient, give a result that is no larger.
  const BigInt prime = PowerOfTwo(PrimeBits(kSize));
  const BigInt operand = 2 * Builder::kByteSum * prime;
  const BigInt result = (operand * operand + Builder::kByteSum * a.product() * prime) / a.product();
  CHECK(result <= operand);
  CHECK(2 * result <= b.product());
  for (const uint32_t m : b.moduli()) {
    const uint64_t largest = uint64_t{2 * m - 1} * (2 * m - 1) + Builder::kByteSum * (m - 1);
    REQUIRE(((BigInt(largest) + BigInt(m) * 0xffffffffU) >> 32) < 2 * m);
  }
  for (const uint32_t m : a.moduli()) REQUIRE(2 * Builder::kByteSum * m < uint64_t{m} << 32);
}

TEST_CASE("The tensor bounds hold at their worst", "[cuda]") {
  for (const KeySize size : kRegularKeySizes)
    VisitKeySize(size, []<KeySize kSize>() { RequireTensorBounds<kSize>(); });
}

}  // namespace
}  // namespace rnsign::testing
