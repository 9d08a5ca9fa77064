// A stream and its buffers: all that one launch at a time needs. While one launcher copies, the
// kernels of another run.
#pragma once

#include <memory>
#include <span>

#include "cuda/loaded_program.h"

namespace rnsign::cuda {

// What a launcher has room for. It never grows, because freeing a buffer stalls the whole device.
struct LaunchRoom {
  void MakeRoomFor(const LoadedProgram& loaded);

  size_t rows = 0;
  size_t number_bytes = 0;  // For the inputs, and again for the signatures.
  size_t weight_bytes = 0;
  size_t image_bytes = 0;
};

class Launcher {
 public:
  static absl::StatusOr<std::unique_ptr<Launcher>> Create(GuardedDevice& device,
                                                          const LaunchRoom& room, bool urgent);

  // As `Engine::Sign`. After an error the buffers may hold secrets, and it must be destroyed.
  // Needs: room was made for the program.
  absl::Status Sign(const LoadedProgram& loaded, std::span<const Task> tasks);

 private:
  // One array, on both sides of the bus.
  struct Mirrored {
    GuardedBuffer host, device;
  };

  Launcher(GuardedDevice& device, bool urgent) : device_(device), urgent_(urgent) {}

  absl::Status Allocate(const LaunchRoom& room);
  absl::Status RunLaunch(const LoadedProgram& loaded, const RowPlan& plan);
  // Gives the keys' images, which must be held until the launch is over.
  absl::StatusOr<std::vector<GuardedBuffer>> Stage(const RowPlan& plan, size_t row_bytes);
  Launch LaunchOf(const LoadedProgram& loaded) const;
  void Enqueue(const LoadedProgram& loaded, const RowPlan& plan);
  bool SpotCheckPasses(const RowPlan& plan, size_t row_bytes);
  void Release(const RowPlan& plan, size_t row_bytes);

  GuardedDevice& device_;
  bool urgent_;
  std::unique_ptr<Stream> stream_;
  Mirrored keys_, inputs_, signatures_, verdicts_;
  // Zero between launches. That is what the finish kernel reads in rows of filler that no power
  // kernel has taken.
  GuardedBuffer weights_;
  GuardedBuffer staging_;
};

}  // namespace rnsign::cuda
