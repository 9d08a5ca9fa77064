// The rows that wait for an engine, and whose turn it is. The caller that has had least of a kind
// of processor goes first on it. That caller's keys go in rotation, and its calls under one key go
// in order. Not thread-safe.
#pragma once

#include <array>
#include <map>
#include <ranges>
#include <tuple>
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

struct KeyQueue;

// One caller's rows in a key queue.
struct CallerQueue {
  KeyQueue* key_queue = nullptr;
  size_t rows = 0;
  std::map<std::pair<uint64_t, size_t>, Piece> pieces;  // By ticket and first row.
  PerProcessorKind<Rank> rank;
};

// Rows that could all go to the same engines.
struct KeyQueue {
  Rank FirstRank(ProcessorKind kind) const { return callers[kind].begin()->first; }

  const SigningKey* key;
  bool urgent;
  std::string_view engine;
  size_t rows = 0;
  PerProcessorKind<std::map<Rank, CallerQueue*>> callers;  // None is empty.
};

// The room in one turn.
struct TurnRoom {
  ProcessorKind kind;
  size_t rows;
  size_t key_group = 1;  // The rows of a key take up room in multiples of this.
};

class WorkQueue {
 public:
  // None is empty.
  auto key_queues() const { return std::views::values(key_queues_); }
  Seconds par(ProcessorKind kind) const { return shares_[kind].par(); }

  // A piece that comes back to be redone regains its place among its caller's.
  void Push(Piece piece);
  // Needs: something besides the queue keeps the job alive.
  void Remove(const Job& job);

  // Fills the room from these key queues, by rank, and returns how much is taken. A key
  // queue that becomes empty ceases to exist.
  size_t Take(std::vector<const KeyQueue*> from, const TurnRoom& room, std::vector<Piece>& out);
  // Moves the callers of these pieces back by the time of their turn. Needs: no `Push` since the
  // `Take` that gave them.
  void Charge(std::span<const Piece> pieces, ProcessorKind kind, Seconds time);

 private:
  using KeyQueueId = std::tuple<const SigningKey*, bool, std::string_view>;
  // A caller's small urgent calls have a queue apart, so that they never wait for all of a large
  // one. The caller comes first, so that its queues lie together.
  using CallerQueueId = std::tuple<uint64_t, KeyQueueId, bool>;
  using CallerQueues = std::map<CallerQueueId, CallerQueue>;

  static KeyQueueId KeyQueueIdOf(const Job& job) { return {job.key.get(), job.urgent, job.engine}; }
  static CallerQueueId CallerQueueIdOf(const Job& job) {
    return {job.caller, KeyQueueIdOf(job), job.urgent && job.size() <= kSmallBatchItems};
  }

  CallerQueues::iterator FirstQueueOf(uint64_t caller);
  bool IsWaiting(uint64_t caller);
  CallerQueue& QueueFor(const Job& job);
  void TakeFrom(const KeyQueue& key_queue, ProcessorKind kind, size_t rows,
                std::vector<Piece>& out);
  void EraseIfEmpty(CallerQueues::iterator entry);

  std::map<KeyQueueId, KeyQueue> key_queues_;
  CallerQueues caller_queues_;
  PerProcessorKind<TimeShares> shares_;
  uint64_t turns_ = 0;
};

}  // namespace rnsign
