#include "cuda/gpu_engine.h"

#include <algorithm>
#include <mutex>

#include "cuda/gpu_key.h"
#include "cuda/launcher.h"

namespace rnsign::cuda {
namespace {

// A program that is ready to launch.
struct LoadedProgram {
  Program program;
  Capacity capacity;
  GuardedBuffer constants;
};

absl::StatusOr<LoadedProgram> LoadProgram(GuardedDevice& guarded, const Program& program) {
  Device& device = guarded.device();
  RNSIGN_ASSIGN(const size_t blocks, device.Load(program.power));
  RNSIGN_TRY(device.Load(program.finish).status());
  RNSIGN_TRY(device.Load(program.check).status());
  RNSIGN_ASSIGN(const auto stream, device.NewStream(/*urgent=*/false));
  GuardedBuffer staging;
  RNSIGN_ASSIGN(auto constants, guarded.Upload(*stream, staging, program.constants()));
  // A row takes two powers, and a key's rows come in whole groups.
  const size_t groups = blocks * program.powers_per_block / 2 / program.key_group;
  const size_t wave = std::max<size_t>(groups, 1) * program.key_group;
  return LoadedProgram{
      program, {.wave = wave, .key_group = program.key_group}, std::move(constants)};
}

// Gives the last shape's reason if none fits.
absl::StatusOr<LoadedProgram> LoadBestShape(GuardedDevice& device,
                                            std::span<const Program> shapes) {
  absl::StatusOr<LoadedProgram> loaded =
      absl::FailedPreconditionError("it has no kernel for this key size");
  for (const Program& program : shapes) {
    loaded = LoadProgram(device, program);
    if (loaded.ok()) break;
  }
  return loaded;
}

class GpuEngine final : public Engine {
 public:
  GpuEngine(std::shared_ptr<GuardedDevice> device,
            std::vector<absl::StatusOr<LoadedProgram>> programs, size_t cache_bytes,
            bool for_latency)
      : device_(std::move(device)),
        for_latency_(for_latency),
        cache_(std::make_shared<KeyCache>(device_, cache_bytes)),
        programs_(std::move(programs)) {}

  absl::StatusOr<Capacity> CapacityFor(KeySize size) const override {
    RNSIGN_TRY(RequireRegularSize(size));
    RNSIGN_TRY(programs_[Index(size)].status());
    return programs_[Index(size)]->capacity;
  }

  std::unique_ptr<KeyTables> Prepare(const PrivateKey& key) const override {
    return std::make_unique<GpuKey>(cache_, programs_.at(Index(key.size())).value().program, key);
  }

  absl::Status Sign(std::span<const Task> tasks, Partner* /*partner*/) override {
    if (tasks.empty()) return absl::OkStatus();
    const KeySize size = static_cast<const GpuKey*>(tasks.front().key)->size();
    const LoadedProgram& loaded = programs_.at(Index(size)).value();
    RNSIGN_ASSIGN(std::unique_ptr<Launcher> launcher, TakeLauncher());
    RNSIGN_TRY(launcher->Sign(loaded.program, loaded.constants->as<void>(), tasks));
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(launcher));
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::unique_ptr<Launcher>> TakeLauncher() {
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      std::unique_ptr<Launcher> launcher = std::move(idle_.back());
      idle_.pop_back();
      return launcher;
    }
    RNSIGN_ASSIGN(auto stream, device_->device().NewStream(for_latency_));
    return std::make_unique<Launcher>(*device_, std::move(stream));
  }

  std::shared_ptr<GuardedDevice> device_;
  bool for_latency_;
  std::shared_ptr<KeyCache> cache_;
  std::vector<absl::StatusOr<LoadedProgram>> programs_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Launcher>> idle_;  // Guarded by `mutex_`.
};

}  // namespace

absl::StatusOr<std::shared_ptr<Engine>> NewGpuEngine(std::shared_ptr<GuardedDevice> device,
                                                     const Method& method, size_t cache_bytes) {
  std::vector<absl::StatusOr<LoadedProgram>> programs;
  programs.reserve(method.programs.size());
  for (const auto& shapes : method.programs) programs.push_back(LoadBestShape(*device, shapes));
  if (std::ranges::none_of(programs, &absl::StatusOr<LoadedProgram>::ok)) {
    return programs.front().status();
  }
  return std::make_shared<GpuEngine>(std::move(device), std::move(programs), cache_bytes,
                                     method.for_latency);
}

}  // namespace rnsign::cuda
