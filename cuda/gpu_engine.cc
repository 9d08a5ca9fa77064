#include "cuda/gpu_engine.h"

#include <algorithm>
#include <condition_variable>

#include "core/mutex.h"
#include "cuda/gpu_key.h"
#include "cuda/launcher.h"

namespace rnsign::cuda {
namespace {

// Three bulk launches in flight, one urgent, and a test. Further callers wait for a launcher.
constexpr size_t kLaunchers = 5;

class GpuEngine final : public Engine {
 public:
  GpuEngine(std::shared_ptr<GuardedDevice> device,
            std::vector<absl::StatusOr<LoadedProgram>> programs, size_t cache_bytes,
            bool for_latency)
      : device_(std::move(device)),
        for_latency_(for_latency),
        cache_(std::make_shared<KeyCache>(device_, cache_bytes)),
        programs_(std::move(programs)) {
    for (const auto& loaded : programs_) {
      if (loaded.ok()) room_.MakeRoomFor(*loaded);
    }
  }

  absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
    RNSIGN_TRY(programs_[Index(size)].status());
    return programs_[Index(size)]->capacity;
  }

  std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
    return std::make_unique<GpuKey>(cache_, programs_.at(Index(key.size())).value().program, key);
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* /*partner*/) override {
    for (const Task& task : tasks) std::ranges::fill(task.signatures, 0);
    return tasks.empty() ? absl::OkStatus() : device_->Diagnose(SignOnLauncher(tasks));
  }

  bool NeedsRestart() const override { return !device_->Health().ok(); }

 private:
  absl::Status SignOnLauncher(std::span<const Task> tasks) {
    const KeySize size = static_cast<const GpuKey*>(tasks.front().key)->size();
    RNSIGN_TRY(device_->Health());
    RNSIGN_ASSIGN(std::unique_ptr<Launcher> launcher, TakeLauncher());
    absl::Status status = launcher->Sign(programs_.at(Index(size)).value(), tasks);
    if (!status.ok()) launcher.reset();

    const MutexLock lock(mutex_);
    if (launcher) idle_.push_back(std::move(launcher));
    --busy_;
    launcher_returned_.notify_all();
    return status;
  }

  // The first call, which is a test, makes them all. So an engine that is not used takes no memory,
  // and no request waits for one to be made, unless an error has cost the engine one.
  absl::StatusOr<std::unique_ptr<Launcher>> TakeLauncher() {
    MutexLock lock(mutex_);
    launcher_returned_.wait(lock, [&]() RNSIGN_REQUIRES(mutex_) { return busy_ < kLaunchers; });
    while (busy_ + idle_.size() < kLaunchers) {
      RNSIGN_ASSIGN(auto launcher, Launcher::Create(*device_, room_, for_latency_));
      idle_.push_back(std::move(launcher));
    }
    std::unique_ptr<Launcher> launcher = std::move(idle_.back());
    idle_.pop_back();
    ++busy_;
    return launcher;
  }

  std::shared_ptr<GuardedDevice> device_;
  bool for_latency_;
  std::shared_ptr<KeyCache> cache_;
  std::vector<absl::StatusOr<LoadedProgram>> programs_;
  LaunchRoom room_;
  Mutex mutex_;
  std::vector<std::unique_ptr<Launcher>> idle_ RNSIGN_GUARDED_BY(mutex_);
  size_t busy_ RNSIGN_GUARDED_BY(mutex_) = 0;
  std::condition_variable launcher_returned_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Engine>> NewGpuEngine(std::shared_ptr<GuardedDevice> device,
                                                     const Method& method, size_t cache_bytes) {
  std::vector<absl::StatusOr<LoadedProgram>> programs = LoadPrograms(*device, method);
  if (std::ranges::none_of(programs, &absl::StatusOr<LoadedProgram>::ok)) {
    return programs.front().status();
  }
  return std::make_shared<GpuEngine>(std::move(device), std::move(programs), cache_bytes,
                                     method.for_latency);
}

}  // namespace rnsign::cuda
