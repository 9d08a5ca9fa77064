// What the GPU engines ask of a GPU. cuda_device.cu gives it by CUDA; the tests give it by running
// the same kernels on the host.
#pragma once

#include <memory>

#include "core/bytes.h"
#include "core/status.h"
#include "cuda/layout.h"

namespace rnsign::cuda {

struct DeviceTraits {
  int architecture;
  size_t shared_bytes;  // The most that a block can have.
};

struct Kernel {
  absl::Status CheckFit(const DeviceTraits& device) const {
    if (device.architecture < architectures.first || device.architecture > architectures.last) {
      return absl::FailedPreconditionError(absl::StrCat("it needs sm_", architectures.first,
                                                        ", and this GPU runs code for sm_",
                                                        device.architecture));
    }
    if (shared_bytes <= device.shared_bytes) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat("at this key size it needs ", shared_bytes,
                                                      " bytes of shared memory, and this GPU has ",
                                                      device.shared_bytes));
  }

  void (*entry)(Launch);
  uint32_t threads;
  uint32_t shared_bytes;
  Architectures architectures;
};

// Aligned for any kernel, and wiped when destroyed. That waits for all the device's work, and never
// fails.
class Buffer {
 public:
  virtual ~Buffer() = default;

  virtual MutableByteView bytes() = 0;

  template <class T>
  T* as() {
    return reinterpret_cast<T*>(bytes().data());
  }
};

// An ordered queue of work. Nothing here blocks.
class Stream {
 public:
  virtual ~Stream() = default;

  // Between pinned and device memory, in either direction.
  virtual void Copy(Buffer& target, Buffer& source, size_t bytes) = 0;
  virtual void Zero(Buffer& target, size_t bytes) = 0;
  virtual void Run(const Kernel& kernel, size_t blocks, const Launch& launch) = 0;
  // See withhold.h.
  virtual void WithholdFailed(const Launch& launch, size_t rows, size_t row_words) = 0;
  // The streams of a device share one mark. The first call holds later work back until the device
  // has passed the mark, as it is now. The second moves the mark to the end of this stream.
  virtual void WaitForChain() = 0;
  virtual void ExtendChain() = 0;
  // Whether all of it is done. Gives the stream's first error once it is.
  virtual absl::StatusOr<bool> Poll() = 0;
};

enum class Memory : uint8_t { kDevice, kPinned };

// Safe to call from many threads. It must outlive its buffers and streams.
class Device {
 public:
  virtual ~Device() = default;

  // Readies a kernel, and returns how many of its blocks the device runs at once.
  virtual absl::StatusOr<size_t> Load(const Kernel& kernel) = 0;
  virtual absl::StatusOr<std::unique_ptr<Buffer>> Allocate(Memory memory, size_t bytes) = 0;
  // The device prefers an urgent stream's blocks when it has room for more. It stops none for them.
  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream(bool urgent) = 0;
  // Whether an error has stuck, as CUDA's do after a fault in a kernel. Only a new process can use
  // the GPU then.
  virtual bool IsLost() = 0;
  // After a hang. From now on every call fails at once, and memory is left to the driver.
  virtual void Abandon() = 0;
};

}  // namespace rnsign::cuda
