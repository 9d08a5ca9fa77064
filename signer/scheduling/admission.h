// Decides which calls the queue takes. No threads, no locks, no clock of its own.
#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "signer/scheduling/job.h"
#include "signer/scheduling/spare_place.h"

namespace rnsign {

// What a call asks of the queue.
struct Demand {
  size_t rows;  // Bad items count too, because their errors wait with the call.
  bool urgent;
  uint64_t caller;
  Time deadline;
  size_t modulus_bytes = 0;
};

// Where a call can go.
struct Room {
  std::vector<std::shared_ptr<Job>> pushed_out;  // These must leave first.
  bool is_spare_place = false;
};

// Small urgent calls have one queue, and all others share a second. When a queue is full, a caller
// who has little in it pushes out the newest calls of the one who has most.
//
// A queue can be over its capacity by two calls: one that could not be pushed out, and one in its
// spare place.
class Admission {
 public:
  static constexpr size_t kMaxUrgentRows = 1024;
  // A waiting call costs memory, however small it is.
  static constexpr size_t kMaxCalls = 16'384;

  // The memory of all jobs stays below this, or below 1 KiB times `max_queue` if that is more.
  static constexpr size_t kMemoryBytes = size_t{128} << 20;

  explicit Admission(size_t max_queue);

  // Refuses with UNAVAILABLE and a retry hint. A call of any size gets in if it keeps trying.
  absl::StatusOr<Room> Consider(const Demand& demand, Time now);
  // The answer for a job that is pushed out.
  absl::Status QueueIsFull(const Demand& demand) const;

  // Needs: the job has its ticket, and knows whether it is in the spare place.
  void Enter(const std::shared_ptr<Job>& job, Time now);
  // The job has been answered. Its memory counts until `Release`, when no engine holds it any more.
  void Leave(const Job& job, Time now);
  void Release(const Job& job);
  void CountSigned(size_t rows, Time now);

  size_t rows(bool urgent) const { return rows_by_urgency_[urgent]; }

  static Demand DemandOf(const Job& job) {
    return {job.size() + job.bad_items, job.urgent, job.caller, job.deadline,
            job.key->public_key().bytes()};
  }

 private:
  struct CallerShare {
    size_t rows = 0;
    size_t weight = 0;
    std::map<uint64_t, std::shared_ptr<Job>> jobs;  // By ticket.
  };

  struct Queue {
    Queue(size_t most_rows, size_t most_bytes, size_t largest_call_bytes);

    // A call weighs its rows, and at least so much that `kMaxCalls` fill the queue. It weighs more
    // if a queue full of such calls would need too much memory.
    size_t WeightOf(const Demand& demand) const;

    const size_t capacity;
    const size_t memory;
    const size_t bytes_per_weight;

    size_t rows = 0;
    size_t bytes = 0;
    SparePlace spare_place;
    // These leave out the call in the spare place.
    size_t calls = 0;
    size_t weight = 0;
    std::map<uint64_t, CallerShare> shares;           // By caller.
    std::set<std::pair<size_t, uint64_t>> by_weight;  // Of each share, with its caller.
  };

  static size_t QueueFor(const Demand& demand);
  static std::optional<Room> MakeRoom(const Demand& demand, const Queue& queue,
                                      const CallerShare& own);
  static bool IsCrowdedOut(const Demand& demand, const Queue& queue, const CallerShare& own);
  bool WouldMissDeadline(const Demand& demand, const Queue& queue, const CallerShare& own,
                         Time now);
  absl::Status Refusal(const Queue& queue, std::string_view why) const;

  std::array<Queue, 2> queues_;
  std::array<size_t, 2> rows_by_urgency_{};

  double rate_ = 0;  // Signatures a second while there is work; 0 until it is known.
  Time window_start_;
  size_t window_rows_ = 0;
  Time wary_until_;  // Until then, calls that would miss their deadlines are refused.
};

}  // namespace rnsign
