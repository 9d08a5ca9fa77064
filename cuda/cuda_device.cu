#include <cuda_runtime.h>
#include <thrust/execution_policy.h>
#include <thrust/system/cuda/memory_resource.h>

#include <atomic>
#include <exception>
#include <type_traits>

#include "core/secret.h"
#include "cuda/cuda_device.h"
#include "cuda/withhold.h"

namespace rnsign::cuda {
namespace {

absl::Status ToStatus(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("CUDA: ", cudaGetErrorString(error)));
}

// Thrust reports errors by throwing.
template <class Action>
absl::Status Catching(const Action& action) {
  try {
    action();
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("CUDA: ", error.what()));
  }
}

class Gpu {
 public:
  explicit Gpu(int ordinal) : ordinal_(ordinal) {}

  int ordinal() const { return ordinal_; }

  // CUDA keeps the current device per thread, so every entry point starts here.
  absl::Status Select() const {
    if (hung_) return absl::InternalError("the GPU has stopped answering");
    return ToStatus(cudaSetDevice(ordinal_));
  }

  void MarkHung() { hung_ = true; }

 private:
  int ordinal_;
  std::atomic<bool> hung_ = false;
};

// Thrust's memory resources, and not its vectors, which would wait for a kernel to fill them.
template <Memory kMemory>
class ThrustBuffer final : public Buffer {
 public:
  ThrustBuffer(const Gpu& gpu, size_t size)
      : gpu_(gpu), size_(size), data_(resource_.allocate(size)) {}

  ~ThrustBuffer() override {
    const MutableByteView memory = bytes();
    if (kMemory == Memory::kPinned) Wipe(memory.data(), size_);
    if (!gpu_.Select().ok()) return;
    if (kMemory == Memory::kDevice) cudaMemset(memory.data(), 0, size_);
    // After an error Thrust would end the process. The driver reclaims the memory at exit.
    if (cudaStreamSynchronize(nullptr) == cudaSuccess) resource_.deallocate(data_, size_);
  }

  MutableByteView bytes() override { return {static_cast<uint8_t*>(data_.get()), size_}; }

 private:
  using Resource = std::conditional_t<kMemory == Memory::kPinned,
                                      thrust::system::cuda::universal_host_pinned_memory_resource,
                                      thrust::system::cuda::memory_resource>;

  const Gpu& gpu_;
  size_t size_;
  Resource resource_;
  typename Resource::pointer data_;
};

class CudaStream final : public Stream {
 public:
  CudaStream(const Gpu& gpu, cudaStream_t stream) : gpu_(gpu), stream_(stream) {}
  ~CudaStream() override {
    if (gpu_.Select().ok()) cudaStreamDestroy(stream_);
  }

  void Copy(Buffer& target, Buffer& source, size_t bytes) override {
    if (!Ready()) return;
    status_.Update(ToStatus(
        cudaMemcpyAsync(target.as<void>(), source.as<void>(), bytes, cudaMemcpyDefault, stream_)));
  }

  void Zero(Buffer& target, size_t bytes) override {
    if (Ready()) status_.Update(ToStatus(cudaMemsetAsync(target.as<void>(), 0, bytes, stream_)));
  }

  void Run(const Kernel& kernel, size_t blocks, const Launch& launch) override {
    if (!Ready()) return;
    Launch argument = launch;
    void* arguments[] = {&argument};
    status_.Update(ToStatus(cudaLaunchKernel(reinterpret_cast<const void*>(kernel.entry),
                                             static_cast<unsigned>(blocks), kernel.threads,
                                             arguments, kernel.shared_bytes, stream_)));
  }

  void WithholdFailed(const Launch& launch, size_t rows, size_t row_words) override {
    if (!Ready()) return;
    status_.Update(Catching([&] {
      WithholdFailedRows(thrust::cuda::par_nosync.on(stream_), launch, rows, row_words);
    }));
  }

  absl::StatusOr<bool> Poll() override {
    RNSIGN_TRY(gpu_.Select());
    const cudaError_t state = cudaStreamQuery(stream_);
    if (state == cudaErrorNotReady) return false;
    status_.Update(ToStatus(state));
    RNSIGN_TRY(status_);
    return true;
  }

 private:
  bool Ready() {
    if (status_.ok()) status_.Update(gpu_.Select());
    return status_.ok();
  }

  const Gpu& gpu_;
  cudaStream_t stream_;
  absl::Status status_;  // The first error. Nothing more is queued after it.
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : gpu_(ordinal) {}

  absl::StatusOr<size_t> Load(const Kernel& kernel) override {
    const auto* entry = reinterpret_cast<const void*>(kernel.entry);
    int processors = 0;
    int shared_bytes = 0;
    int blocks = 0;
    cudaFuncAttributes compiled{};
    RNSIGN_TRY(gpu_.Select());
    RNSIGN_TRY(ToStatus(cudaFuncGetAttributes(&compiled, entry)));
    RNSIGN_TRY(ToStatus(cudaDeviceGetAttribute(
        &shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu_.ordinal())));
    // What counts is the architecture that the loaded code was compiled for, which may be older.
    RNSIGN_TRY(kernel.CheckFit({compiled.ptxVersion, static_cast<size_t>(shared_bytes)}));
    RNSIGN_TRY(ToStatus(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                             static_cast<int>(kernel.shared_bytes))));
    RNSIGN_TRY(ToStatus(
        cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, gpu_.ordinal())));
    RNSIGN_TRY(ToStatus(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        &blocks, entry, static_cast<int>(kernel.threads), kernel.shared_bytes)));
    if (blocks == 0) return absl::FailedPreconditionError("its kernel does not fit this GPU");
    return static_cast<size_t>(blocks) * processors;
  }

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(Memory memory, size_t bytes) override {
    RNSIGN_TRY(gpu_.Select());
    std::unique_ptr<Buffer> buffer;
    RNSIGN_TRY(Catching([&] {
      if (memory == Memory::kPinned) {
        buffer = std::make_unique<ThrustBuffer<Memory::kPinned>>(gpu_, bytes);
      } else {
        buffer = std::make_unique<ThrustBuffer<Memory::kDevice>>(gpu_, bytes);
      }
    }));
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream(bool urgent) override {
    RNSIGN_TRY(gpu_.Select());
    cudaStream_t stream = nullptr;
    RNSIGN_TRY(
        ToStatus(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? -1 : 0)));
    return std::make_unique<CudaStream>(gpu_, stream);
  }

  void Abandon() override { gpu_.MarkHung(); }

 private:
  Gpu gpu_;
};

}  // namespace

int CudaDeviceCount() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

absl::StatusOr<std::shared_ptr<Device>> OpenCudaDevice(int ordinal) {
  // With no driver at all, CUDA reports one that is too old.
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return absl::FailedPreconditionError("no NVIDIA driver is installed");
  }
  if (const cudaError_t error = cudaSetDevice(ordinal); error != cudaSuccess) {
    return absl::FailedPreconditionError(
        absl::StrCat("no usable GPU: ", cudaGetErrorString(error)));
  }
  return std::make_shared<CudaDevice>(ordinal);
}

}  // namespace rnsign::cuda
