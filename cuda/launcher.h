// A stream and its buffers: all that one launch at a time needs. While one launcher copies, the
// kernels of another run.
#pragma once

#include <memory>
#include <span>

#include "core/engine.h"
#include "cuda/guarded_device.h"
#include "cuda/method.h"
#include "cuda/row_plan.h"

namespace rnsign::cuda {

class Launcher {
 public:
  Launcher(GuardedDevice& device, std::unique_ptr<Stream> stream);

  // As `Engine::Sign`. `constants` are the program's, on the device.
  absl::Status Sign(const Program& program, const void* constants, std::span<const Task> tasks);

 private:
  // One array, on both sides of the bus.
  struct Mirrored {
    GuardedBuffer host, device;
  };

  absl::Status Reserve(Mirrored& array, size_t bytes);
  // Gives the keys' images, which must be held until the launch is over.
  absl::StatusOr<std::vector<GuardedBuffer>> Stage(std::span<const Placement> plan,
                                                   size_t row_bytes);
  void Enqueue(const Program& program, const void* constants, size_t rows, size_t used_rows,
               size_t row_bytes);
  bool SpotCheckPasses(std::span<const Placement> plan, size_t row_bytes);
  void Release(std::span<const Placement> plan, size_t row_bytes);

  GuardedDevice& device_;
  std::unique_ptr<Stream> stream_;
  Mirrored keys_, inputs_, signatures_, verdicts_;
  GuardedBuffer weights_, staging_;
};

}  // namespace rnsign::cuda
