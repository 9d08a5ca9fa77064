#include "cuda/guarded_device.h"

#include <algorithm>
#include <thread>

#include "core/secret.h"

namespace rnsign::cuda {

using namespace std::chrono_literals;

absl::StatusOr<GuardedBuffer> GuardedDevice::Allocate(Memory memory, size_t bytes) {
  RNSIGN_ASSIGN(auto buffer, device_->Allocate(memory, bytes));
  return GuardedBuffer(buffer.release(), [this](Buffer* unused) {
    const std::scoped_lock ahead_of_new_launches(turnstile_);
    const std::scoped_lock after_running_ones(in_use_);
    delete unused;
  });
}

absl::Status GuardedDevice::Run(Stream& stream, absl::FunctionRef<void()> enqueue) {
  std::unique_lock turn(turnstile_);
  const std::shared_lock running(in_use_);
  turn.unlock();
  RNSIGN_TRY(Health());
  enqueue();
  RNSIGN_TRY(Await(stream));
  return Health();
}

void GuardedDevice::Chain(Stream& stream, absl::FunctionRef<void()> kernels) {
  const MutexLock lock(chain_mutex_);
  stream.WaitForChain();
  kernels();
  stream.ExtendChain();
}

// Polls, because CUDA's own waits have no time limit. It spins only for as long as a launch that is
// made for latency takes.
absl::Status GuardedDevice::Await(Stream& stream) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    // Read before the poll, so that a pause of this process is not taken for a hang.
    const auto waited = std::chrono::steady_clock::now() - start;
    const absl::StatusOr<bool> done = stream.Poll();
    if (!done.ok()) {
      RNSIGN_TRY(Health());  // If another launch hung, that is the cause.
      return done.status();
    }
    if (*done) return absl::OkStatus();
    if (waited > time_limit_) {
      absl::Status cause = MarkFailed(
          absl::InternalError(absl::StrCat("a launch hung for ", time_limit_.count(), " ms")));
      device_->Abandon();
      return cause;
    }
    if (waited > 1500us) std::this_thread::sleep_for(50us);
  }
}

absl::StatusOr<GuardedBuffer> GuardedDevice::Upload(Stream& stream, Buffer& staging,
                                                    ByteView bytes) {
  RNSIGN_CHECK(bytes.size() <= staging.bytes().size());
  RNSIGN_ASSIGN(GuardedBuffer buffer, Allocate(Memory::kDevice, bytes.size()));
  std::ranges::copy(bytes, staging.bytes().begin());
  const absl::Status status = Run(stream, [&] { stream.Copy(*buffer, staging, bytes.size()); });
  Wipe(staging.bytes().data(), bytes.size());
  RNSIGN_TRY(status);
  return buffer;
}

absl::Status GuardedDevice::Diagnose(absl::Status outcome) {
  return !outcome.ok() && device_->IsLost() ? MarkFailed(std::move(outcome)) : outcome;
}

absl::Status GuardedDevice::MarkFailed(absl::Status cause) {
  const MutexLock lock(mutex_);
  health_.Update(std::move(cause));
  return health_;
}

absl::Status GuardedDevice::Health() {
  const MutexLock lock(mutex_);
  return health_;
}

}  // namespace rnsign::cuda
