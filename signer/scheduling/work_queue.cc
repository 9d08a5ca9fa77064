#include "signer/scheduling/work_queue.h"

#include <algorithm>

namespace rnsign {
namespace {

// Moves that many rows from the front of `queue` to `out`.
void TakeFromFront(CallerQueue& queue, size_t rows, std::vector<Piece>& out) {
  queue.rows -= rows;
  queue.key_queue->rows -= rows;
  while (rows > 0) {
    auto front = queue.pieces.extract(queue.pieces.begin());
    Piece& piece = front.mapped();
    const size_t count = std::min(rows, piece.count);
    out.push_back({piece.job, piece.first, count});
    rows -= count;
    piece.count -= count;
    front.key().second = piece.first += count;
    if (piece.count > 0) queue.pieces.insert(std::move(front));
  }
}

void SetRank(CallerQueue& queue, ProcessorKind kind, Rank rank) {
  auto& callers = queue.key_queue->callers[kind];
  auto entry = callers.extract(queue.rank[kind]);
  entry.key() = queue.rank[kind] = rank;
  callers.insert(std::move(entry));
}

// The rows of the key's first caller. The next callers' rows fill its last block, and a rest that
// would be too small for a block comes along.
size_t RowsToTake(const KeyQueue& key_queue, const TurnRoom& room) {
  const CallerQueue& first = *key_queue.callers[room.kind].begin()->second;
  const size_t rows = RoundUp(first.rows, room.key_group);
  return key_queue.rows < rows + room.key_group ? key_queue.rows : rows;
}

std::vector<Usage> UsageOf(std::span<const Piece> pieces) {
  std::vector<Usage> each, merged;
  for (const Piece& piece : pieces) each.push_back({piece.job->caller, piece.count});
  std::ranges::sort(each, {}, &Usage::caller);
  for (const auto& [caller, rows] : each) {
    if (merged.empty() || merged.back().caller != caller) merged.push_back({caller, 0});
    merged.back().rows += rows;
  }
  return merged;
}

}  // namespace

void WorkQueue::Push(Piece piece) {
  CallerQueue& queue = QueueFor(*piece.job);
  queue.rows += piece.count;
  queue.key_queue->rows += piece.count;
  const std::pair place(piece.job->ticket, piece.first);
  queue.pieces.emplace(place, std::move(piece));
}

void WorkQueue::Remove(const Job& job) {
  const auto entry = caller_queues_.find(CallerQueueIdOf(job));
  if (entry == caller_queues_.end()) return;
  CallerQueue& queue = entry->second;
  auto piece = queue.pieces.lower_bound({job.ticket, 0});
  while (piece != queue.pieces.end() && piece->first.first == job.ticket) {
    queue.rows -= piece->second.count;
    queue.key_queue->rows -= piece->second.count;
    piece = queue.pieces.erase(piece);
  }
  EraseIfEmpty(entry);
}

size_t WorkQueue::Take(std::vector<const KeyQueue*> from, const TurnRoom& room,
                       std::vector<Piece>& out) {
  const auto rank = [&](const KeyQueue* key_queue) { return key_queue->FirstRank(room.kind); };
  std::ranges::make_heap(from, std::greater(), rank);
  size_t taken = 0;
  while (taken < room.rows && !from.empty()) {
    std::ranges::pop_heap(from, std::greater(), rank);
    const KeyQueue& key_queue = *from.back();
    const size_t rows = std::min(RowsToTake(key_queue, room), room.rows - taken);
    const bool has_more = rows < key_queue.rows;
    TakeFrom(key_queue, room.kind, rows, out);
    taken += RoundUp(rows, room.key_group);
    if (has_more) {
      std::ranges::push_heap(from, std::greater(), rank);
    } else {
      from.pop_back();
    }
  }
  return taken;
}

void WorkQueue::TakeFrom(const KeyQueue& key_queue, ProcessorKind kind, size_t rows,
                         std::vector<Piece>& out) {
  while (rows > 0) {
    CallerQueue& queue = *key_queue.callers[kind].begin()->second;
    const size_t count = std::min(rows, queue.rows);
    TakeFromFront(queue, count, out);
    rows -= count;
    if (queue.rows > 0) {
      SetRank(queue, kind, {queue.rank[kind].used, ++turns_});
    } else {
      EraseIfEmpty(caller_queues_.find(CallerQueueIdOf(*out.back().job)));
    }
  }
}

void WorkQueue::Charge(std::span<const Piece> pieces, ProcessorKind kind, Seconds time) {
  const std::vector<Usage> turn = UsageOf(pieces);
  shares_[kind].Charge(turn, time, pieces.front().job->urgent);
  for (const auto& [caller, rows] : turn) {
    const Seconds used = shares_[kind].Used(caller);
    for (auto entry = FirstQueueOf(caller);
         entry != caller_queues_.end() && std::get<0>(entry->first) == caller; ++entry) {
      SetRank(entry->second, kind, {used, entry->second.rank[kind].last_turn});
    }
  }
}

WorkQueue::CallerQueues::iterator WorkQueue::FirstQueueOf(uint64_t caller) {
  return caller_queues_.lower_bound({caller, {}, false});
}

bool WorkQueue::IsWaiting(uint64_t caller) {
  const auto first = FirstQueueOf(caller);
  return first != caller_queues_.end() && std::get<0>(first->first) == caller;
}

CallerQueue& WorkQueue::QueueFor(const Job& job) {
  const CallerQueueId id = CallerQueueIdOf(job);
  if (const auto entry = caller_queues_.find(id); entry != caller_queues_.end())
    return entry->second;
  const bool joins = !IsWaiting(job.caller);
  CallerQueue& queue = caller_queues_[id];
  queue.key_queue =
      &key_queues_.try_emplace(KeyQueueIdOf(job), KeyQueue{job.key.get(), job.urgent, job.engine})
           .first->second;
  for (const ProcessorKind kind : kProcessorKinds) {
    if (joins) shares_[kind].Join(job.caller);
    queue.rank[kind] = {shares_[kind].Used(job.caller), ++turns_};
    queue.key_queue->callers[kind].emplace(queue.rank[kind], &queue);
  }
  return queue;
}

void WorkQueue::EraseIfEmpty(CallerQueues::iterator entry) {
  const CallerQueue& queue = entry->second;
  if (queue.rows > 0) return;
  const auto [caller, key_queue_id, is_small] = entry->first;
  for (const ProcessorKind kind : kProcessorKinds)
    queue.key_queue->callers[kind].erase(queue.rank[kind]);
  if (queue.key_queue->rows == 0) key_queues_.erase(key_queue_id);
  caller_queues_.erase(entry);
  if (IsWaiting(caller)) return;
  for (const ProcessorKind kind : kProcessorKinds) shares_[kind].Leave(caller);
}

}  // namespace rnsign
