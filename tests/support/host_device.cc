#include "tests/support/host_device.h"

#include <thrust/execution_policy.h>

#include <algorithm>

#include "cuda/gpu_engine.h"
#include "cuda/method_list.h"
#include "cuda/withhold.h"
#include "tests/support/fibers.h"

namespace rnsign::testing {
namespace {

using cuda::Buffer;

class HostBuffer final : public Buffer {
 public:
  explicit HostBuffer(std::shared_ptr<SecretBytes> bytes) : bytes_(std::move(bytes)) {}
  MutableByteView bytes() override { return *bytes_; }

 private:
  std::shared_ptr<SecretBytes> bytes_;
};

class HostStream final : public cuda::Stream {
 public:
  explicit HostStream(HostDevice& device) : device_(device) {}

  void Copy(Buffer& target, Buffer& source, size_t bytes) override {
    std::ranges::copy(Front(source, bytes), Front(target, bytes).begin());
  }
  void Zero(Buffer& target, size_t bytes) override { std::ranges::fill(Front(target, bytes), 0); }

  void Run(const cuda::Kernel& kernel, size_t blocks, const cuda::Launch& launch) override {
    if (device_.broken || (device_.before_kernel && !device_.before_kernel(kernel, launch))) return;
    RunOnFibers(kernel, blocks, launch);
  }

  void WithholdFailed(const cuda::Launch& launch, size_t rows, size_t row_words) override {
    cuda::WithholdFailedRows(thrust::host, launch, rows, row_words);
  }

  void WaitForChain() override { ++device_.chained; }
  void ExtendChain() override {}

  absl::StatusOr<bool> Poll() override {
    if (device_.broken) return absl::InternalError("the stand-in device is broken");
    return !device_.hung;
  }

 private:
  static MutableByteView Front(Buffer& buffer, size_t bytes) {
    RNSIGN_CHECK(bytes <= buffer.bytes().size());
    return buffer.bytes().first(bytes);
  }

  HostDevice& device_;
};

}  // namespace

absl::StatusOr<size_t> HostDevice::Load(const cuda::Kernel& kernel) {
  RNSIGN_TRY(kernel.CheckFit(traits_));
  return 1;
}

absl::StatusOr<std::unique_ptr<Buffer>> HostDevice::Allocate(cuda::Memory /*memory*/,
                                                             size_t bytes) {
  const auto memory = std::make_shared<SecretBytes>(bytes);
  const std::scoped_lock lock(mutex_);
  buffers_.emplace(bytes, memory);
  return std::make_unique<HostBuffer>(memory);
}

absl::StatusOr<std::unique_ptr<cuda::Stream>> HostDevice::NewStream(bool /*urgent*/) {
  return std::make_unique<HostStream>(*this);
}

size_t HostDevice::Allocations() {
  const std::scoped_lock lock(mutex_);
  return buffers_.size();
}

size_t HostDevice::Allocated(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  return buffers_.count(bytes);
}

size_t HostDevice::Live(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto [first, last] = buffers_.equal_range(bytes);
  return std::count_if(first, last, [](const auto& entry) { return !entry.second.expired(); });
}

const cuda::Method& HostMethod(std::string_view name) {
  static const std::vector<cuda::Method> methods =
      cuda::ListMethods<HostEntry, cuda::simt::kWarpSize>();
  const auto method = std::ranges::find(methods, name, &cuda::Method::name);
  RNSIGN_CHECK(method != methods.end());
  return *method;
}

const cuda::Program& HostProgram(std::string_view name, KeySize size) {
  return *std::ranges::find(HostMethod(name).programs, size, &cuda::Program::size);
}

std::shared_ptr<Engine> NewHostEngine(std::string_view name, std::shared_ptr<HostDevice> device) {
  return cuda::NewGpuEngine(std::make_shared<cuda::GuardedDevice>(std::move(device)),
                            HostMethod(name))
      .value();
}

}  // namespace rnsign::testing
