// A stand-in for a GPU, which runs the real kernels and the real launch code on the host.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "core/engine.h"
#include "cuda/device.h"
#include "cuda/method.h"

namespace rnsign::testing {

inline constexpr cuda::DeviceTraits kH100{90, 232'448};

class HostDevice final : public cuda::Device {
 public:
  explicit HostDevice(cuda::DeviceTraits traits = kH100) : traits_(traits) {}

  absl::StatusOr<size_t> Load(const cuda::Kernel& kernel) override;
  absl::StatusOr<std::unique_ptr<cuda::Buffer>> Allocate(cuda::Memory memory,
                                                         size_t bytes) override;
  absl::StatusOr<std::unique_ptr<cuda::Stream>> NewStream(bool urgent) override;
  bool IsLost() override { return lost; }
  void Abandon() override { broken = true; }

  // Called before each kernel. It may tamper with the launch's memory, or return false to skip it.
  std::function<bool(const cuda::Kernel&, const cuda::Launch&)> before_kernel;
  // While set, every wait fails.
  std::atomic<bool> broken = false;
  // Whether that error is one that sticks.
  std::atomic<bool> lost = false;
  // While set, no work ends.
  std::atomic<bool> hung = false;

  // How many launches have waited for the one before.
  std::atomic<size_t> chained = 0;

  size_t Allocations();
  // How many buffers of this size there have been, and how many there are.
  size_t Allocated(size_t bytes);
  size_t Live(size_t bytes);

 private:
  cuda::DeviceTraits traits_;
  std::mutex mutex_;
  std::multimap<size_t, std::weak_ptr<SecretBytes>> buffers_;  // Guarded by `mutex_`.
};

template <class Body>
struct HostEntry {
  static void Run(cuda::Launch launch) { Body::Run(launch); }
  static constexpr auto kFunction = Run;
};

// The tensor kernel's blocks have one warp.
const cuda::Method& HostMethod(std::string_view name);
// The first of its programs at that size.
const cuda::Program& HostProgram(std::string_view name, KeySize size);

std::shared_ptr<Engine> NewHostEngine(
    std::string_view name, std::shared_ptr<HostDevice> device = std::make_shared<HostDevice>());

}  // namespace rnsign::testing
