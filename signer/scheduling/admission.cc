#include "signer/scheduling/admission.h"

#include <algorithm>

#include "signer/options.h"

namespace rnsign {
namespace {

constexpr Seconds kRateWindow(0.1);
constexpr Seconds kWariness(5);

}  // namespace

Admission::Admission(size_t max_queue)
    : queues_{{{.capacity = max_queue}, {.capacity = std::min(max_queue, kMaxUrgentRows)}}} {}

size_t Admission::QueueFor(const Demand& demand) {
  return demand.urgent && demand.rows <= kSmallBatchItems ? 1 : 0;
}

absl::StatusOr<std::vector<std::shared_ptr<Job>>> Admission::Consider(const Demand& demand,
                                                                      Time now) {
  const Queue& queue = queues_[QueueFor(demand)];
  std::vector<std::shared_ptr<Job>> pushed_out;
  if (queue.shares.empty()) return pushed_out;
  const CallerShare nothing;
  const CallerShare& own =
      queue.shares.contains(demand.caller) ? queue.shares.at(demand.caller) : nothing;
  if (WouldMissDeadline(demand, queue, own, now))
    return Refusal(queue, "the queue is longer than the call's deadline");

  const size_t weight = queue.WeightOf(demand.rows);
  const CallerShare& heaviest = queue.shares.at(queue.by_weight.rbegin()->second);
  size_t freed = 0;
  for (auto newest = heaviest.jobs.rbegin(); queue.weight - freed + weight > queue.capacity;
       ++newest) {
    if (newest == heaviest.jobs.rend() || heaviest.weight - freed <= own.weight + weight)
      return QueueIsFull(demand);
    if (newest->second->started) continue;
    freed += queue.WeightOf(newest->second->size());
    pushed_out.push_back(newest->second);
  }
  return pushed_out;
}

// In a queue that is longer than its calls' deadlines, every call expires while it is being signed,
// and nothing is answered. Estimates can be wrong, so they refuse calls only once that has
// happened.
bool Admission::WouldMissDeadline(const Demand& demand, const Queue& queue, const CallerShare& own,
                                  Time now) {
  if (now >= wary_until_ || rate_ == 0 || demand.deadline == kNever) return false;
  // Callers take turns.
  const size_t callers = queue.shares.size() + size_t{own.jobs.empty()};
  const size_t ahead = std::min(queue.rows + demand.rows, (own.rows + demand.rows) * callers);
  if (Seconds(static_cast<double>(ahead) / rate_) < (demand.deadline - now) / 2) return false;
  wary_until_ = After(now, kWariness);
  return true;
}

absl::Status Admission::QueueIsFull(const Demand& demand) const {
  const Queue& queue = queues_[QueueFor(demand)];
  return Refusal(queue, absl::StrCat("the queue of ", queue.capacity, " signatures is full"));
}

// A caller who comes back when a quarter of the queue has drained finds space, and no idle engine.
absl::Status Admission::Refusal(const Queue& queue, std::string_view why) const {
  const double seconds = rate_ == 0 ? 0.01 : static_cast<double>(queue.rows) / 4 / rate_;
  return WithRetryHint(
      absl::UnavailableError(absl::StrCat(why, "; try again")),
      std::chrono::ceil<std::chrono::milliseconds>(Seconds(std::min(seconds, 1.0))));
}

void Admission::Enter(const std::shared_ptr<Job>& job, Time now) {
  if (rows(false) + rows(true) == 0) {
    window_start_ = now;
    window_rows_ = 0;
  }
  Queue& queue = queues_[QueueFor(DemandOf(*job))];
  CallerShare& share = queue.shares[job->caller];
  queue.by_weight.erase({share.weight, job->caller});
  for (size_t* count : {&share.rows, &queue.rows, &rows_by_urgency_[job->urgent]})
    *count += job->size();
  for (size_t* count : {&share.weight, &queue.weight}) *count += queue.WeightOf(job->size());
  share.jobs.emplace(job->ticket, job);
  queue.by_weight.emplace(share.weight, job->caller);
}

void Admission::Leave(const Job& job, Time now) {
  // A client's cancellation may arrive just ahead of its own deadline.
  const bool wasted = job.started && job.unsigned_rows > 0 && job.deadline != kNever &&
                      job.deadline - now <= (job.deadline - job.accepted) / 10;
  if (wasted) wary_until_ = After(now, kWariness);

  Queue& queue = queues_[QueueFor(DemandOf(job))];
  CallerShare& share = queue.shares.at(job.caller);
  queue.by_weight.erase({share.weight, job.caller});
  for (size_t* count : {&share.rows, &queue.rows, &rows_by_urgency_[job.urgent]})
    *count -= job.size();
  for (size_t* count : {&share.weight, &queue.weight}) *count -= queue.WeightOf(job.size());
  share.jobs.erase(job.ticket);
  if (share.jobs.empty()) {
    queue.shares.erase(job.caller);
  } else {
    queue.by_weight.emplace(share.weight, job.caller);
  }
}

void Admission::CountSigned(size_t rows, Time now) {
  window_rows_ += rows;
  const Seconds elapsed = now - window_start_;
  if (elapsed < kRateWindow) return;
  const double latest = static_cast<double>(window_rows_) / elapsed.count();
  rate_ = rate_ == 0 ? latest : (3 * rate_ + latest) / 4;
  window_start_ = now;
  window_rows_ = 0;
}

}  // namespace rnsign
