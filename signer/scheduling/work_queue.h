// The rows that wait for an engine, and whose turn it is. The caller that has had least of a kind
// of processor goes first on it. That caller's keys go in rotation, and its calls under one key go
// in order. Not thread-safe.
#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <map>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "signer/engines/engine_instance.h"
#include "signer/scheduling/job.h"
#include "signer/scheduling/time_shares.h"

namespace rnsign {

inline constexpr std::array kProcessorKinds = {ProcessorKind::kCpu, ProcessorKind::kGpu};

// The time of the CPU and that of a GPU cannot be compared, so each is shared out on its own.
template <class T>
struct PerProcessorKind {
  T& operator[](ProcessorKind kind) { return kind == ProcessorKind::kCpu ? cpu : gpu; }
  const T& operator[](ProcessorKind kind) const { return kind == ProcessorKind::kCpu ? cpu : gpu; }

  T cpu{}, gpu{};
};

// The lowest goes first.
struct Rank {
  auto operator<=>(const Rank&) const = default;

  Seconds used;        // By the caller.
  uint64_t last_turn;  // When the queue was made or last served.
};

struct CallerAccount;
struct CallerQueue;
struct KeyQueue;

using Ranking = std::map<Rank, CallerQueue*>;

// One caller's rows in a key queue.
struct CallerQueue {
  // A caller's small urgent calls have a queue apart, so that they never wait for all of a large
  // one.
  struct Id {
    auto operator<=>(const Id&) const = default;

    KeyQueue* key_queue;
    bool is_small_and_urgent;
  };

  CallerAccount* caller;
  Id id;
  size_t rows = 0;
  std::map<std::pair<uint64_t, size_t>, Piece> pieces;  // By ticket and first row.
  PerProcessorKind<Ranking::iterator> place;
};

struct CallerAccount {
  PerProcessorKind<Seconds> used;
  std::map<CallerQueue::Id, CallerQueue> queues;  // None is empty.
  size_t rows_in_turn = 0;                        // Zero outside `WorkQueue::Take`.
};

// Rows that could all go to the same engines.
struct KeyQueue {
  Rank FirstRank(ProcessorKind kind) const { return callers[kind].begin()->first; }

  const SigningKey* key;
  bool urgent;
  std::string_view engine;
  size_t rows = 0;
  PerProcessorKind<Ranking> callers;
};

// What one turn has room for, and what it costs.
struct TurnTerms {
  ProcessorKind kind;
  size_t room;
  size_t key_group;  // The rows of a key take up room in multiples of this.
  absl::FunctionRef<Seconds(size_t room_taken)> time;
};

class WorkQueue {
 public:
  // None is empty.
  auto key_queues() const { return std::views::values(key_queues_); }
  bool has_urgent_rows() const { return urgent_key_queues_ > 0; }
  Seconds par(ProcessorKind kind) const { return shares_[kind].par(); }

  // A piece that comes back to be redone regains its place among its caller's.
  void Push(Piece piece);
  // Needs: something besides the queue keeps the job alive.
  void Remove(const Job& job);

  // Fills a turn from these key queues by rank, charges its callers, and returns the room that is
  // taken. A key queue that becomes empty ceases to exist.
  // Needs: at least one key queue, all urgent or all not, and room for a row.
  size_t Take(std::vector<const KeyQueue*> from, const TurnTerms& terms, std::vector<Piece>& out);

 private:
  using KeyQueueId = std::tuple<const SigningKey*, bool, std::string_view>;

  static KeyQueueId IdOf(const Job& job) { return {job.key.get(), job.urgent, job.engine}; }

  CallerQueue& QueueFor(const Job& job);
  void TakeFrom(const KeyQueue& key_queue, ProcessorKind kind, size_t rows,
                std::vector<CallerAccount*>& callers, std::vector<Piece>& out);
  void EraseIfEmpty(CallerQueue& queue);
  void ForgetIdleCallers();

  std::map<KeyQueueId, KeyQueue> key_queues_;
  std::unordered_map<uint64_t, CallerAccount> callers_;
  size_t urgent_key_queues_ = 0;
  size_t waiting_callers_ = 0;
  size_t next_cleaning_ = 0;  // A number of callers.
  PerProcessorKind<TimeShares> shares_;
  uint64_t turns_ = 0;
};

}  // namespace rnsign
