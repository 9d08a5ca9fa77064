// The CPU or one GPU, as the scheduler sees it: its engines, and when it will have room.
#pragma once

#include <optional>
#include <vector>

#include "signer/clock.h"
#include "signer/engines/engine_instance.h"

namespace rnsign {

// Work runs in slots. A CPU's slots are threads and run side by side. A GPU's are streams: they
// overlap copies with kernels, but their kernels share one device. Not thread-safe.
//
// A bulk turn on the CPU can be interrupted: it stands still while an urgent turn runs in its slot,
// on a second thread.
class Processor {
 public:
  Processor(ProcessorKind kind, size_t slots, std::vector<EngineInstance*> instances);

  ProcessorKind kind() const { return kind_; }
  bool is_cpu() const { return kind_ == ProcessorKind::kCpu; }
  size_t slots() const { return slots_.size(); }
  const std::vector<EngineInstance*>& instances() const { return instances_; }

  // A launch cannot be interrupted, so a GPU keeps its last free slot for urgent work.
  bool HasRoom(bool urgent) const;
  // Whether there is a bulk turn that an urgent one may interrupt now.
  bool CanInterrupt() const;
  // The expected time of the longest bulk turn that is running on a CPU.
  Seconds LongestBulkTurn() const;

  // How long until `rows` more rows would be done, at that cost.
  Seconds TimeToFinish(const Cost& cost, size_t rows, Time now) const;
  // How many of them one slot should take now.
  size_t Portion(const Cost& cost, size_t rows) const;

  // Needs: a free slot, which it returns.
  size_t Occupy(Seconds expected, Time now);
  void Vacate(size_t slot) { slots_[slot] = {.is_interrupted = slots_[slot].is_interrupted}; }
  // Lets urgent turns interrupt the turn in that slot, which is expected to take `turn`.
  void AllowInterruptions(size_t slot, Seconds turn);
  // Returns the slot, which is not free again until both of its turns have ended.
  // Needs: `CanInterrupt`.
  size_t Interrupt(Seconds expected);
  void EndInterruption(size_t slot) { slots_[slot].is_interrupted = false; }
  // Corrects later estimates by how long some work really took.
  void Observe(Seconds expected, Time start, Time end);

 private:
  struct Slot {
    bool is_free() const { return !busy_until && !is_interrupted; }
    // For how much longer urgent turns may interrupt its turn. None may if that is not positive.
    Seconds patience_now() const { return is_interrupted ? Seconds::zero() : patience; }

    std::optional<Time> busy_until;
    Seconds bulk_turn{};
    Seconds patience{};
    bool is_interrupted = false;
  };

  size_t FreeSlots() const;
  Seconds Backlog(Time now) const;
  double Slowdown(Time now) const;

  ProcessorKind kind_;
  std::vector<EngineInstance*> instances_;
  std::vector<Slot> slots_;
  // Real time over expected time. It belongs to the processor, because what slows one of its
  // engines, such as another program or heat, slows them all.
  double slowdown_ = 1;
  Time last_end_;
};

}  // namespace rnsign
