// A kernel shape that is named is used, or is an error.
#include "cuda/engines.h"
#include "tests/support/fake_machine.h"

namespace rnsign::testing {
namespace {

struct ShapedMachine : FakeMachine {
  ShapedMachine() {
    gpu_quick->capacity.shape = shape;
    gpu_offers = {{"gpu-tensor", gpu_quick, 0}};
  }

  const std::string shape{
      std::ranges::find(cuda::TensorShapes(), key.size(), &cuda::TensorShape::size)->name};
};

TEST_CASE_METHOD(ShapedMachine, "The log names the shape that is in use", "[signer]") {
  REQUIRE_OK(TryToStart({.tensor_shapes = {shape}}));
  CHECK(Mentions(log.text(), "gpu-tensor on GPU 0 is ready for RSA-1024 in the shape " + shape));
}

TEST_CASE_METHOD(ShapedMachine, "A named shape that cannot be used is an error", "[signer]") {
  struct TooSmall final : Engine {
    absl::StatusOr<Capacity> CapacityFor(KeySize /*size*/) const override {
      return Invalid("it needs more shared memory");
    }
    std::unique_ptr<KeyTables> Prepare(const PrivateKey& /*key*/) const override { return nullptr; }
    absl::Status Sign(std::span<const Task> /*tasks*/, Partner* /*partner*/) override {
      return Invalid("it takes no key");
    }
  };
  CHECK(Mentions(TryToStart({.tensor_shapes = {"round"}}), "'round'"));
  CHECK(gpu_starts == 0);
  CHECK(Mentions(TryToStart({.gpus = std::vector<int>(), .tensor_shapes = {shape}}),
                 "a tensor shape is named: gpu-tensor needs a GPU"));
  CHECK(Mentions(TryToStart({.engine = "first", .tensor_shapes = {shape}}),
                 "another engine was named"));

  gpu_offers.push_back({"gpu-tensor", std::make_shared<TooSmall>(), 1});
  CHECK(Mentions(TryToStart({.measure_at_load = false, .tensor_shapes = {shape}}),
                 "on GPU 1 cannot use the shape " + shape + ": it needs more shared memory"));
  gpu_offers.back().engine = Invalid("it needs sm_80");
  CHECK(Mentions(TryToStart({.tensor_shapes = {shape}}), "on GPU 1 cannot use"));
  gpu_offers.pop_back();
  gpu_quick->capacity.shape = "another";
  CHECK(Mentions(TryToStart({.tensor_shapes = {shape}}), "it was loaded in another"));
}

}  // namespace
}  // namespace rnsign::testing
