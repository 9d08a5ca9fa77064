#include "signer/scheduling/admission.h"

#include <algorithm>
#include <utility>

#include "signer/batch.h"
#include "signer/options.h"

namespace rnsign {
namespace {

constexpr Seconds kRateWindow(0.1);
constexpr Seconds kWariness(5);

// A call's records in the scheduler, and its callback.
constexpr size_t kCallBytes = 2048;

// A row is an input, a signature and a verdict. A bad item's error is smaller than any row.
constexpr size_t CallBytes(size_t rows, size_t modulus_bytes) {
  return kCallBytes + rows * (2 * modulus_bytes + sizeof(Verdict));
}

size_t BytesOf(const Demand& demand) { return CallBytes(demand.rows, demand.modulus_bytes); }

constexpr size_t kLargestCall = CallBytes(MaxBatchItems(4096), 4096 / 8);
static_assert(kLargestCall >= CallBytes(MaxBatchItems(kMaxModulusBits), kMaxModulusBits / 8));
constexpr size_t kLargestSmallCall = CallBytes(kSmallBatchItems, kMaxModulusBits / 8);

// The part of the memory that is for small urgent calls.
constexpr size_t kUrgentBytes = size_t{5} << 20;

// More than any machine holds, and little enough that no sum overflows.
constexpr size_t kMaxCapacity = SIZE_MAX / 2 / Admission::kMaxCalls;

size_t MainQueueBytes(size_t max_queue) {
  return std::max(std::min(max_queue, kMaxCapacity) * 1024, Admission::kMemoryBytes) - kUrgentBytes;
}

}  // namespace

Admission::Queue::Queue(size_t most_rows, size_t most_bytes, size_t largest_call_bytes)
    : capacity(std::min(most_rows, kMaxCapacity)),
      memory(most_bytes),
      bytes_per_weight((memory - 2 * largest_call_bytes) / std::max<size_t>(capacity, 1)) {}

size_t Admission::Queue::WeightOf(const Demand& demand) const {
  return std::max(
      {demand.rows, CeilDiv(capacity, kMaxCalls), CeilDiv(BytesOf(demand), bytes_per_weight)});
}

Admission::Admission(size_t max_queue)
    : queues_{Queue(max_queue, MainQueueBytes(max_queue), kLargestCall),
              Queue(std::min(max_queue, kMaxUrgentRows), kUrgentBytes, kLargestSmallCall)} {}

size_t Admission::QueueFor(const Demand& demand) {
  return demand.urgent && demand.rows <= kSmallBatchItems ? 1 : 0;
}

absl::StatusOr<Room> Admission::Consider(const Demand& demand, Time now) {
  Queue& queue = queues_[QueueFor(demand)];
  const CallerShare nothing;
  const CallerShare& own =
      queue.shares.contains(demand.caller) ? queue.shares.at(demand.caller) : nothing;
  if (!queue.shares.empty() && WouldMissDeadline(demand, queue, own, now))
    return Refusal(queue, "the queue is longer than the call's deadline");

  std::optional<Room> room = MakeRoom(demand, queue, own);
  if (!room && IsCrowdedOut(demand, queue, own) &&
      queue.spare_place.Ask(demand.caller, demand.rows, now))
    room = {.is_spare_place = true};
  if (!room) return QueueIsFull(demand);

  // Weights keep the queue within its memory, unless engines still hold jobs that have left.
  size_t bytes = queue.bytes + BytesOf(demand);
  for (const std::shared_ptr<Job>& job : room->pushed_out) bytes -= BytesOf(DemandOf(*job));
  if (bytes > queue.memory) return QueueIsFull(demand);
  return *std::move(room);
}

std::optional<Room> Admission::MakeRoom(const Demand& demand, const Queue& queue,
                                        const CallerShare& own) {
  Room room;
  if (queue.shares.empty()) return room;
  const size_t weight = queue.WeightOf(demand);
  const CallerShare& heaviest = queue.shares.at(queue.by_weight.rbegin()->second);
  size_t freed = 0;
  bool has_overlooked = false;
  for (auto newest = heaviest.jobs.rbegin(); queue.weight - freed + weight > queue.capacity;
       ++newest) {
    if (newest == heaviest.jobs.rend() || heaviest.weight - freed <= own.weight + weight)
      return std::nullopt;
    // A call stays if it is being signed, or is its caller's oldest. One such call is overlooked,
    // so that a large batch cannot shut the other callers out.
    const std::shared_ptr<Job>& job = newest->second;
    const bool stays = job->started || std::next(newest) == heaviest.jobs.rend();
    if (stays && std::exchange(has_overlooked, true)) continue;
    freed += queue.WeightOf(DemandOf(*job));
    if (!stays) room.pushed_out.push_back(job);
  }
  return room;
}

// Whether trying again may never help: the call is larger than the mean, so that others fit before
// it does, or it is a batch whose caller gets nothing in at all.
bool Admission::IsCrowdedOut(const Demand& demand, const Queue& queue, const CallerShare& own) {
  return queue.WeightOf(demand) * queue.calls > queue.weight ||
         (own.jobs.empty() && demand.rows > kSmallBatchItems);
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
  const Demand demand = DemandOf(*job);
  Queue& queue = queues_[QueueFor(demand)];
  for (size_t* count : {&queue.rows, &rows_by_urgency_[job->urgent]}) *count += job->size();
  queue.bytes += BytesOf(demand);
  queue.spare_place.LeaveLine(demand.caller, demand.rows);
  if (job->is_in_spare_place) {
    queue.spare_place.Occupy();
    return;
  }

  CallerShare& share = queue.shares[job->caller];
  queue.by_weight.erase({share.weight, job->caller});
  ++queue.calls;
  share.rows += job->size();
  for (size_t* count : {&share.weight, &queue.weight}) *count += queue.WeightOf(demand);
  share.jobs.emplace(job->ticket, job);
  queue.by_weight.emplace(share.weight, job->caller);
}

void Admission::Leave(const Job& job, Time now) {
  // A client's cancellation may arrive just ahead of its own deadline.
  const bool wasted = job.started && job.unsigned_rows > 0 && job.deadline != kNever &&
                      job.deadline - now <= (job.deadline - job.accepted) / 10;
  if (wasted) wary_until_ = After(now, kWariness);

  const Demand demand = DemandOf(job);
  Queue& queue = queues_[QueueFor(demand)];
  for (size_t* count : {&queue.rows, &rows_by_urgency_[job.urgent]}) *count -= job.size();
  if (job.is_in_spare_place) {
    queue.spare_place.Vacate();
    return;
  }

  CallerShare& share = queue.shares.at(job.caller);
  queue.by_weight.erase({share.weight, job.caller});
  --queue.calls;
  share.rows -= job.size();
  for (size_t* count : {&share.weight, &queue.weight}) *count -= queue.WeightOf(demand);
  share.jobs.erase(job.ticket);
  if (share.jobs.empty()) {
    queue.shares.erase(job.caller);
  } else {
    queue.by_weight.emplace(share.weight, job.caller);
  }
}

void Admission::Release(const Job& job) {
  const Demand demand = DemandOf(job);
  queues_[QueueFor(demand)].bytes -= BytesOf(demand);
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
