#include "server/policy/refusal_summaries.h"

#include <ranges>
#include <utility>

namespace rnsign::server {

bool RefusalSummaries::Absorb(const AuditRecord& record, Time now) {
  if (record.signed_count > 0) return false;
  std::pair id(record.origin, record.outcome);
  if (runs_.size() >= kMaxRuns && !runs_.contains(id)) id.first.clear();
  Run& run = runs_[id];
  run.last = now;
  if (run.lines < kLinesOfRun) {
    ++run.lines;
    return false;
  }
  const AuditRecord earlier = std::exchange(run.summary, record);
  run.summary.count += earlier.count;
  run.summary.repeats = earlier.repeats + 1;
  if (earlier.repeats == 0) run.due = now + kInterval;
  return true;
}

std::vector<AuditRecord> RefusalSummaries::TakeDue(Time now) {
  std::vector<AuditRecord> due;
  for (Run& run : std::views::values(runs_)) {
    if (run.summary.repeats > 0 && run.due <= now) due.push_back(std::exchange(run.summary, {}));
  }
  std::erase_if(runs_, [&](const auto& entry) { return entry.second.last + kQuiet <= now; });
  return due;
}

}  // namespace rnsign::server
