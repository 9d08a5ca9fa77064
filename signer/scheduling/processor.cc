#include "signer/scheduling/processor.h"

#include <algorithm>
#include <cmath>

namespace rnsign {
namespace {

// A slot is held about this long at most, unless one wave takes longer.
constexpr Seconds kCpuTurn(0.002);
// Room for two waves of RSA-2048 on an H100. With one, the check on tensor cores fills half of it.
constexpr Seconds kGpuTurn(0.014);

// Urgent turns may begin to interrupt a bulk turn until they have taken this long in all, or as
// long as it takes itself if that is more. A short turn has less patience.
constexpr Seconds kPatience(0.05);
constexpr int kMaxPatienceInTurns = 7;

// An old observation fades, so that a processor that was once slow is tried again.
constexpr Seconds kMemory(5);

}  // namespace

Processor::Processor(ProcessorKind kind, size_t slots, std::vector<EngineInstance*> instances)
    : kind_(kind), instances_(std::move(instances)), slots_(slots) {}

size_t Processor::FreeSlots() const { return std::ranges::count_if(slots_, &Slot::is_free); }

bool Processor::HasRoom(bool urgent) const { return FreeSlots() > (is_cpu() || urgent ? 0 : 1); }

bool Processor::CanInterrupt() const {
  return std::ranges::max(slots_, {}, &Slot::patience_now).patience_now() > Seconds::zero();
}

Seconds Processor::LongestBulkTurn() const {
  return std::ranges::max(slots_, {}, &Slot::bulk_turn).bulk_turn;
}

Seconds Processor::Backlog(Time now) const {
  // A free slot sorts first.
  const auto [first, last] = std::ranges::minmax(slots_, {}, &Slot::busy_until);
  const std::optional<Time> until = (is_cpu() ? first : last).busy_until;
  // Work that is overdue is taken to need as long again, so a stalled processor stops attracting
  // it.
  return std::chrono::abs(until.value_or(now) - now);
}

double Processor::Slowdown(Time now) const {
  return 1 + (slowdown_ - 1) * std::exp(-(std::max(now, last_end_) - last_end_) / kMemory);
}

Seconds Processor::TimeToFinish(const Cost& cost, size_t rows, Time now) const {
  const bool has_partner = is_cpu() && FreeSlots() > 1;
  if (rows == 1 && has_partner && cost.capacity.uses_partner) return cost.lone / 2 * Slowdown(now);
  return Backlog(now) + cost.For(is_cpu() ? CeilDiv(rows, slots()) : rows) * Slowdown(now);
}

size_t Processor::Portion(const Cost& cost, size_t rows) const {
  const size_t wave = cost.capacity.wave;
  if (is_cpu())
    return std::min(RoundUp(CeilDiv(rows, slots()), wave), cost.SignaturesWithin(kCpuTurn));
  return rows <= wave ? wave : std::min(rows / wave * wave, cost.SignaturesWithin(kGpuTurn));
}

size_t Processor::Occupy(Seconds expected, Time now) {
  const auto slot = std::ranges::find_if(slots_, &Slot::is_free);
  RNSIGN_CHECK(slot != slots_.end());
  slot->busy_until = After(now, Backlog(now) + expected * Slowdown(now));
  return slot - slots_.begin();
}

void Processor::AllowInterruptions(size_t slot, Seconds turn) {
  slots_[slot].bulk_turn = turn;
  slots_[slot].patience = std::clamp(kPatience, turn, kMaxPatienceInTurns * turn);
}

size_t Processor::Interrupt(Seconds expected) {
  RNSIGN_CHECK(CanInterrupt());
  const auto slot = std::ranges::max_element(slots_, {}, &Slot::patience_now);
  slot->is_interrupted = true;
  slot->patience -= expected;
  if (std::optional<Time>& until = slot->busy_until) until = After(*until, expected);
  return slot - slots_.begin();
}

void Processor::Observe(Seconds expected, Time start, Time end) {
  if (expected <= Seconds::zero()) return;
  // A launch's wait behind the one before it is backlog, not slowness.
  if (!is_cpu()) start = std::clamp(last_end_, start, end);
  const double ratio = std::clamp((end - start) / expected, 0.25, 16.0);
  slowdown_ = Slowdown(start) + (ratio - Slowdown(start)) / 8;
  last_end_ = std::max(last_end_, end);
}

}  // namespace rnsign
