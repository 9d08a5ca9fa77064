#include <cuda_runtime.h>
#include <thrust/execution_policy.h>

#include <atomic>
#include <exception>

#include "core/secret.h"
#include "cuda/cuda_device.h"
#include "cuda/withhold.h"

namespace rnsign::cuda {
namespace {

absl::Status ToStatus(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  return {error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                             : absl::StatusCode::kInternal,
          absl::StrCat("CUDA: ", cudaGetErrorString(error))};
}

class Gpu {
 public:
  Gpu(int ordinal, cudaEvent_t chain) : ordinal_(ordinal), chain_(chain) {}
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() {
    if (Select().ok()) cudaEventDestroy(chain_);
  }

  int ordinal() const { return ordinal_; }
  cudaEvent_t chain() const { return chain_; }

  // Every entry point starts here. CUDA keeps the current device for each thread, and also the last
  // error, whichever device it came from. Thrust would take that for its own.
  absl::Status Select() const {
    if (hung_) return absl::InternalError("the GPU has stopped answering");
    const cudaError_t error = cudaSetDevice(ordinal_);
    cudaGetLastError();
    return ToStatus(error);
  }

  void MarkHung() { hung_ = true; }

 private:
  int ordinal_;
  cudaEvent_t chain_;
  std::atomic<bool> hung_ = false;
};

// Not Thrust's memory resources, which throw when a free fails.
class CudaBuffer final : public Buffer {
 public:
  CudaBuffer(const Gpu& gpu, Memory memory, MutableByteView bytes)
      : gpu_(gpu), memory_(memory), bytes_(bytes) {}

  // What cannot be freed is left to the driver, which reclaims it at exit. So is device memory that
  // could not be wiped, lest it be handed out again.
  ~CudaBuffer() override {
    if (memory_ == Memory::kPinned) Wipe(bytes_.data(), bytes_.size());
    if (!gpu_.Select().ok()) return;
    if (memory_ == Memory::kPinned) {
      cudaFreeHost(bytes_.data());
    } else if (cudaMemset(bytes_.data(), 0, bytes_.size()) == cudaSuccess &&
               cudaStreamSynchronize(nullptr) == cudaSuccess) {
      cudaFree(bytes_.data());
    }
  }

  MutableByteView bytes() override { return bytes_; }

 private:
  const Gpu& gpu_;
  Memory memory_;
  MutableByteView bytes_;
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
    try {
      WithholdFailedRows(thrust::cuda::par_nosync.on(stream_), launch, rows, row_words);
    } catch (const std::exception& error) {
      status_.Update(absl::InternalError(absl::StrCat("CUDA: ", error.what())));
    }
  }

  void WaitForChain() override {
    if (Ready()) status_.Update(ToStatus(cudaStreamWaitEvent(stream_, gpu_.chain(), 0)));
  }

  void ExtendChain() override {
    if (Ready()) status_.Update(ToStatus(cudaEventRecord(gpu_.chain(), stream_)));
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
  CudaDevice(int ordinal, cudaEvent_t chain) : gpu_(ordinal, chain) {}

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
    void* data = nullptr;
    RNSIGN_TRY(ToStatus(memory == Memory::kPinned ? cudaMallocHost(&data, bytes)
                                                  : cudaMalloc(&data, bytes)));
    return std::make_unique<CudaBuffer>(gpu_, memory,
                                        MutableByteView(static_cast<uint8_t*>(data), bytes));
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream(bool urgent) override {
    RNSIGN_TRY(gpu_.Select());
    cudaStream_t stream = nullptr;
    RNSIGN_TRY(
        ToStatus(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? -1 : 0)));
    return std::make_unique<CudaStream>(gpu_, stream);
  }

  // Nothing is at fault in this question, so an error in answer is one that has stuck.
  bool IsLost() override {
    if (!gpu_.Select().ok()) return true;
    const cudaError_t state = cudaStreamQuery(nullptr);
    return state != cudaSuccess && state != cudaErrorNotReady;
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
  cudaEvent_t chain = nullptr;
  cudaError_t error = cudaSetDevice(ordinal);
  if (error == cudaSuccess) error = cudaEventCreateWithFlags(&chain, cudaEventDisableTiming);
  if (error != cudaSuccess) {
    return absl::FailedPreconditionError(
        absl::StrCat("no usable GPU: ", cudaGetErrorString(error)));
  }
  return std::make_shared<CudaDevice>(ordinal, chain);
}

}  // namespace rnsign::cuda
