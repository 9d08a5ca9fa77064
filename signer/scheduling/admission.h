// Decides which calls the queue takes. No threads, no locks, no clock of its own.
#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "signer/scheduling/job.h"

namespace rnsign {

// What a call asks of the queue.
struct Demand {
  size_t rows;
  bool urgent;
  uint64_t caller;
  Time deadline;
};

// Small urgent calls have one queue, and all others share a second. When a queue is full, a caller
// who has little in it pushes out the newest calls of the one who has most.
class Admission {
 public:
  static constexpr size_t kMaxUrgentRows = 1024;
  // A waiting call costs memory, however small it is.
  static constexpr size_t kMaxCalls = 16'384;

  explicit Admission(size_t max_queue);

  // Gives the jobs that must leave to make room, or UNAVAILABLE with a retry hint. An empty queue
  // takes a call of any size.
  absl::StatusOr<std::vector<std::shared_ptr<Job>>> Consider(const Demand& demand, Time now);
  // The answer for a job that is pushed out.
  absl::Status QueueIsFull(const Demand& demand) const;

  // Needs: the job has its ticket.
  void Enter(const std::shared_ptr<Job>& job, Time now);
  void Leave(const Job& job, Time now);
  void CountSigned(size_t rows, Time now);

  size_t rows(bool urgent) const { return rows_by_urgency_[urgent]; }

  static Demand DemandOf(const Job& job) {
    return {job.size(), job.urgent, job.caller, job.deadline};
  }

 private:
  struct CallerShare {
    size_t rows = 0;
    size_t weight = 0;
    std::map<uint64_t, std::shared_ptr<Job>> jobs;  // By ticket.
  };

  struct Queue {
    // A call weighs its rows, and at least so much that `kMaxCalls` fill the queue.
    size_t WeightOf(size_t call_rows) const {
      return std::max(call_rows, CeilDiv(capacity, kMaxCalls));
    }

    size_t capacity;
    size_t rows = 0;
    size_t weight = 0;
    std::map<uint64_t, CallerShare> shares;           // By caller.
    std::set<std::pair<size_t, uint64_t>> by_weight;  // Of each share, with its caller.
  };

  static size_t QueueFor(const Demand& demand);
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
