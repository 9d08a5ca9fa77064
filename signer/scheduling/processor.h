// The CPU or one GPU, as the scheduler sees it: its engines, and when it will have room.
#pragma once

#include <optional>
#include <vector>

#include "signer/clock.h"
#include "signer/engines/engine_instance.h"

namespace rnsign {

// Work runs in slots. A CPU's slots are threads and run side by side. A GPU's are streams: they
// overlap copies with kernels, but their kernels share one device. Not thread-safe.
class Processor {
 public:
  Processor(ProcessorKind kind, size_t slots, std::vector<EngineInstance*> instances);

  ProcessorKind kind() const { return kind_; }
  bool is_cpu() const { return kind_ == ProcessorKind::kCpu; }
  size_t slots() const { return busy_until_.size(); }
  const std::vector<EngineInstance*>& instances() const { return instances_; }

  // A launch cannot be interrupted, so a GPU keeps its last free slot for urgent work.
  bool HasRoom(bool urgent) const;

  // How long until `rows` more rows would be done, at that cost.
  Seconds TimeToFinish(const Cost& cost, size_t rows, Time now) const;
  // How many of them one slot should take now.
  size_t Portion(const Cost& cost, size_t rows) const;

  // Needs: a free slot, which it returns.
  size_t Occupy(Seconds expected, Time now);
  void Vacate(size_t slot) { busy_until_[slot].reset(); }
  // Corrects later estimates by how long some work really took.
  void Observe(Seconds expected, Time start, Time end);

 private:
  Seconds Backlog(Time now) const;
  double Slowdown(Time now) const;

  ProcessorKind kind_;
  std::vector<EngineInstance*> instances_;
  std::vector<std::optional<Time>> busy_until_;
  // Real time over expected time. It belongs to the processor, because what slows one of its
  // engines, such as another program or heat, slows them all.
  double slowdown_ = 1;
  Time last_end_;
};

}  // namespace rnsign
