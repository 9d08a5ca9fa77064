#include "signer/scheduling/processor.h"

#include <algorithm>
#include <cmath>

namespace rnsign {
namespace {

// A slot is held about this long at most, which bounds the wait of urgent work for one.
constexpr Seconds kCpuTurn(0.002);
// Room for two waves of RSA-2048 on an H100. With one, the check on tensor cores fills half of it.
constexpr Seconds kGpuTurn(0.014);

// An old observation fades, so that a processor that was once slow is tried again.
constexpr Seconds kMemory(5);

}  // namespace

Processor::Processor(ProcessorKind kind, size_t slots, std::vector<EngineInstance*> instances)
    : kind_(kind), instances_(std::move(instances)), busy_until_(slots) {}

bool Processor::HasRoom(bool urgent) const {
  return std::ranges::count(busy_until_, std::optional<Time>()) > (is_cpu() || urgent ? 0 : 1);
}

Seconds Processor::Backlog(Time now) const {
  // A free slot sorts first.
  const auto until = is_cpu() ? std::ranges::min(busy_until_) : std::ranges::max(busy_until_);
  // Work that is overdue is taken to need as long again, so a stalled processor stops attracting
  // it.
  return std::chrono::abs(until.value_or(now) - now);
}

double Processor::Slowdown(Time now) const {
  return 1 + (slowdown_ - 1) * std::exp(-(std::max(now, last_end_) - last_end_) / kMemory);
}

Seconds Processor::TimeToFinish(const Cost& cost, size_t rows, Time now) const {
  const bool has_partner = is_cpu() && std::ranges::count(busy_until_, std::optional<Time>()) > 1;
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
  const auto slot = std::ranges::find(busy_until_, std::optional<Time>());
  RNSIGN_CHECK(slot != busy_until_.end());
  *slot = After(now, Backlog(now) + expected * Slowdown(now));
  return slot - busy_until_.begin();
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
