#include <cuda_runtime.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#include <thrust/mr/allocator.h>
#include <thrust/system/cuda/memory_resource.h>

#include <atomic>
#include <exception>
#include <thread>

#include "core/secret.h"
#include "cuda/cuda_device.h"
#include "cuda/withhold.h"

namespace rnsign::cuda {
namespace {

using namespace std::chrono_literals;

using DeviceVector = thrust::device_vector<uint8_t>;
using PinnedVector =
    thrust::host_vector<uint8_t,
                        thrust::mr::stateless_resource_allocator<
                            uint8_t, thrust::system::cuda::universal_host_pinned_memory_resource>>;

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

  // From now on nothing may wait for this GPU, and that includes freeing its memory.
  void MarkHung() { hung_ = true; }

 private:
  int ordinal_;
  std::atomic<bool> hung_ = false;
};

template <class Vector>
class ThrustBuffer final : public Buffer {
 public:
  ThrustBuffer(const Gpu& gpu, size_t size) : gpu_(gpu), vector_(std::make_unique<Vector>(size)) {}

  ~ThrustBuffer() override {
    const MutableByteView memory = bytes();
    bool usable = gpu_.Select().ok();
    if constexpr (std::is_same_v<Vector, PinnedVector>) {
      Wipe(memory.data(), memory.size());
    } else {
      usable = usable && cudaMemset(memory.data(), 0, memory.size()) == cudaSuccess;
    }
    // On a failed GPU, freeing would block or throw. The driver reclaims the memory at exit.
    if (!usable || cudaStreamSynchronize(nullptr) != cudaSuccess) std::ignore = vector_.release();
  }

  MutableByteView bytes() override {
    return {thrust::raw_pointer_cast(vector_->data()), vector_->size()};
  }

 private:
  const Gpu& gpu_;
  std::unique_ptr<Vector> vector_;
};

class CudaStream final : public Stream {
 public:
  CudaStream(Gpu& gpu, cudaStream_t stream) : gpu_(gpu), stream_(stream) {}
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

  // Polls, because CUDA's own waits have no time limit. It spins only for as long as a launch that
  // is made for latency takes.
  absl::Status Wait(std::chrono::milliseconds limit) override {
    RNSIGN_TRY(gpu_.Select());
    const auto start = std::chrono::steady_clock::now();
    while (true) {
      const cudaError_t state = cudaStreamQuery(stream_);
      if (state != cudaErrorNotReady) return status_.ok() ? ToStatus(state) : status_;
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > limit) {
        gpu_.MarkHung();
        return absl::InternalError(absl::StrCat("a launch took over ", limit.count(), " ms"));
      }
      if (waited > 1500us) std::this_thread::sleep_for(50us);
    }
  }

 private:
  bool Ready() {
    if (status_.ok()) status_.Update(gpu_.Select());
    return status_.ok();
  }

  Gpu& gpu_;
  cudaStream_t stream_;
  absl::Status status_;  // The first error. Nothing more is queued after it.
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : gpu_(ordinal) {}

  absl::StatusOr<size_t> Load(const Kernel& kernel) override {
    const auto* entry = reinterpret_cast<const void*>(kernel.entry);
    int processors = 0;
    int blocks = 0;
    RNSIGN_TRY(gpu_.Select());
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
        buffer = std::make_unique<ThrustBuffer<PinnedVector>>(gpu_, bytes);
      } else {
        buffer = std::make_unique<ThrustBuffer<DeviceVector>>(gpu_, bytes);
      }
    }));
    // Thrust zeroes a new vector on the default stream, which ours do not wait for.
    RNSIGN_TRY(ToStatus(cudaStreamSynchronize(nullptr)));
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    RNSIGN_TRY(gpu_.Select());
    cudaStream_t stream = nullptr;
    RNSIGN_TRY(ToStatus(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    return std::make_unique<CudaStream>(gpu_, stream);
  }

 private:
  Gpu gpu_;
};

}  // namespace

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
