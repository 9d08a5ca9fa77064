// A stream and its buffers: all that one launch at a time needs. While one launcher copies, the
// kernels of another run.
#pragma once

#include <memory>
#include <span>

#include "core/engine.h"
#include "cuda/method.h"
#include "cuda/row_plan.h"

namespace rnsign::cuda {

class Launcher {
 public:
  Launcher(Device& device, std::unique_ptr<Stream> stream);

  // As `Engine::Sign`. `constants` are the program's, on the device.
  absl::Status Sign(const Program& program, const void* constants, std::span<const Task> tasks);

 private:
  // One array, on both sides of the bus.
  struct Mirrored {
    std::unique_ptr<Buffer> host, device;
  };

  absl::Status Reserve(std::unique_ptr<Buffer>& buffer, Memory memory, size_t bytes);
  absl::Status Reserve(Mirrored& array, size_t bytes);
  absl::Status Stage(std::span<const Placement> plan, size_t row_bytes);
  absl::Status Run(const Program& program, const void* constants, size_t rows, size_t used_rows,
                   size_t row_bytes);
  bool SpotCheckPasses(std::span<const Placement> plan, size_t row_bytes);
  void Release(std::span<const Placement> plan, size_t row_bytes);

  Device& device_;
  std::unique_ptr<Stream> stream_;
  Mirrored keys_, inputs_, signatures_, verdicts_;
  std::unique_ptr<Buffer> weights_;
};

}  // namespace rnsign::cuda
