// A device that is shared by engines, and that nothing waits on for ever.
#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <memory>
#include <shared_mutex>

#include "core/mutex.h"
#include "cuda/device.h"

namespace rnsign::cuda {

// No launch should come near this. One that passes it has hung.
inline constexpr std::chrono::milliseconds kLaunchTimeLimit{10'000};

using GuardedBuffer = std::shared_ptr<Buffer>;

// Safe to use from many threads. It must outlive its buffers.
class GuardedDevice {
 public:
  explicit GuardedDevice(std::shared_ptr<Device> device,
                         std::chrono::milliseconds time_limit = kLaunchTimeLimit)
      : device_(std::move(device)), time_limit_(time_limit) {}

  Device& device() { return *device_; }

  // Freeing waits for the whole device, with no limit. So a buffer is freed only between calls to
  // `Run`, which has one.
  absl::StatusOr<GuardedBuffer> Allocate(Memory memory, size_t bytes);

  // Waits for what `enqueue` puts on the stream. Needs: `enqueue` frees no buffer.
  absl::Status Run(Stream& stream, absl::FunctionRef<void()> enqueue);

  // Within `Run`: queues `kernels` behind those of the call before, on whichever stream that was.
  // Left to itself, a GPU may run the first kernel of every waiting launch before the second of
  // any. They then all end together, and it idles while the host prepares the next ones.
  void Chain(Stream& stream, absl::FunctionRef<void()> kernels);

  // Copies through the caller's pinned `staging`, because the driver never wipes its own.
  absl::StatusOr<GuardedBuffer> Upload(Stream& stream, Buffer& staging, ByteView bytes);

  // Takes the device out of service for good: every `Run` ends with `cause`, which it returns.
  absl::Status MarkFailed(absl::Status cause);
  // Passes on the outcome of some work. If that has lost the device, it marks it as failed.
  absl::Status Diagnose(absl::Status outcome);
  // The cause, if it has been marked as failed.
  absl::Status Health();

 private:
  absl::Status Await(Stream& stream);

  std::shared_ptr<Device> device_;
  std::chrono::milliseconds time_limit_;
  std::mutex turnstile_;      // Lets a thread that frees get in between overlapping launches.
  std::shared_mutex in_use_;  // Shared by launches; exclusive while freeing.
  Mutex chain_mutex_;
  Mutex mutex_;
  absl::Status health_ RNSIGN_GUARDED_BY(mutex_);
};

}  // namespace rnsign::cuda
