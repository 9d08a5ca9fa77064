// A stand-in for a GPU, which runs the real kernels and the real launch code on the host.
#pragma once

#include <atomic>
#include <functional>

#include "core/engine.h"
#include "cuda/device.h"
#include "cuda/method.h"

namespace rnsign::testing {

class HostDevice final : public cuda::Device {
 public:
  absl::StatusOr<size_t> Load(const cuda::Kernel& kernel) override;
  absl::StatusOr<std::unique_ptr<cuda::Buffer>> Allocate(cuda::Memory memory,
                                                         size_t bytes) override;
  absl::StatusOr<std::unique_ptr<cuda::Stream>> NewStream() override;
  void Abandon() override { broken = true; }

  // Called before each kernel. It may tamper with the launch's memory, or return false to skip it.
  std::function<bool(const cuda::Kernel&, const cuda::Launch&)> before_kernel;
  // While set, every wait fails.
  std::atomic<bool> broken = false;
  // While set, no work ends.
  std::atomic<bool> hung = false;
};

template <class Body>
struct HostEntry {
  static void Run(cuda::Launch launch) { Body::Run(launch); }
  static constexpr auto kFunction = Run;
};

const cuda::Method& HostMethod(std::string_view name);

std::shared_ptr<Engine> NewHostEngine(
    std::string_view name, std::shared_ptr<HostDevice> device = std::make_shared<HostDevice>());

}  // namespace rnsign::testing
