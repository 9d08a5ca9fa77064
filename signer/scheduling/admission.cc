#include "signer/scheduling/admission.h"

#include <algorithm>
#include <ranges>

#include "signer/options.h"

namespace rnsign {
namespace {

constexpr Seconds kRateWindow(0.1);
constexpr Seconds kWariness(5);

}  // namespace

Admission::Admission(size_t max_queue)
    : rooms_{{{.capacity = max_queue}, {.capacity = std::min(max_queue, kMaxUrgentRows)}}} {}

size_t Admission::RoomFor(const Demand& demand) {
  return demand.urgent && demand.rows <= kSmallBatchItems ? 1 : 0;
}

absl::StatusOr<std::vector<std::shared_ptr<Job>>> Admission::Consider(const Demand& demand,
                                                                      Time now) {
  const Room& room = rooms_[RoomFor(demand)];
  std::vector<std::shared_ptr<Job>> pushed_out;
  if (room.shares.empty()) return pushed_out;
  const Share nothing;
  const Share& own = room.shares.contains(demand.caller) ? room.shares.at(demand.caller) : nothing;
  if (IsDoomed(demand, room, own, now))
    return Refusal(room, "the queue is longer than the call's deadline");

  const size_t weight = room.WeightOf(demand.rows);
  const Share& heaviest = room.shares.at(room.by_weight.rbegin()->second);
  size_t freed = 0;
  for (auto newest = heaviest.jobs.rbegin(); room.weight - freed + weight > room.capacity;
       ++newest) {
    if (newest == heaviest.jobs.rend() || heaviest.weight - freed <= own.weight + weight)
      return QueueIsFull(demand);
    if (newest->second->started) continue;
    freed += room.WeightOf(newest->second->size());
    pushed_out.push_back(newest->second);
  }
  return pushed_out;
}

// In a queue that is longer than its calls' deadlines, every call expires while it is being signed,
// and nothing is answered. Estimates can be wrong, so they refuse calls only once that has
// happened.
bool Admission::IsDoomed(const Demand& demand, const Room& room, const Share& own, Time now) {
  if (now >= wary_until_ || rate_ == 0 || demand.deadline == kNever) return false;
  // Callers take turns.
  const size_t callers = room.shares.size() + size_t{own.jobs.empty()};
  const size_t ahead = std::min(room.rows + demand.rows, (own.rows + demand.rows) * callers);
  if (Seconds(static_cast<double>(ahead) / rate_) < (demand.deadline - now) / 2) return false;
  wary_until_ = After(now, kWariness);
  return true;
}

absl::Status Admission::QueueIsFull(const Demand& demand) const {
  const Room& room = rooms_[RoomFor(demand)];
  return Refusal(room, absl::StrCat("the queue of ", room.capacity, " signatures is full"));
}

// A caller who comes back when a quarter of the room has drained finds space, and no idle engine.
absl::Status Admission::Refusal(const Room& room, std::string_view why) const {
  const double seconds = rate_ == 0 ? 0.01 : static_cast<double>(room.rows) / 4 / rate_;
  return WithRetryHint(
      absl::UnavailableError(absl::StrCat(why, "; try again")),
      std::chrono::ceil<std::chrono::milliseconds>(Seconds(std::min(seconds, 1.0))));
}

void Admission::Enter(const std::shared_ptr<Job>& job, Time now) {
  if (rows(false) + rows(true) == 0) {
    window_start_ = now;
    window_rows_ = 0;
  }
  Room& room = rooms_[RoomFor(DemandOf(*job))];
  Share& share = room.shares[job->caller];
  room.by_weight.erase({share.weight, job->caller});
  for (size_t* count : {&share.rows, &room.rows, &rows_by_urgency_[job->urgent]})
    *count += job->size();
  for (size_t* count : {&share.weight, &room.weight}) *count += room.WeightOf(job->size());
  share.jobs.emplace(job->ticket, job);
  room.by_weight.emplace(share.weight, job->caller);
}

void Admission::Leave(const Job& job, Time now) {
  // A client's cancellation may arrive just ahead of its own deadline.
  const bool wasted = job.started && job.unsigned_rows > 0 && job.deadline != kNever &&
                      job.deadline - now <= (job.deadline - job.accepted) / 10;
  if (wasted) wary_until_ = After(now, kWariness);

  Room& room = rooms_[RoomFor(DemandOf(job))];
  Share& share = room.shares.at(job.caller);
  room.by_weight.erase({share.weight, job.caller});
  for (size_t* count : {&share.rows, &room.rows, &rows_by_urgency_[job.urgent]})
    *count -= job.size();
  for (size_t* count : {&share.weight, &room.weight}) *count -= room.WeightOf(job.size());
  share.jobs.erase(job.ticket);
  if (share.jobs.empty()) {
    room.shares.erase(job.caller);
  } else {
    room.by_weight.emplace(share.weight, job.caller);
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
