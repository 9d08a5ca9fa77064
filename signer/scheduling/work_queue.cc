#include "signer/scheduling/work_queue.h"

#include <algorithm>
#include <utility>

namespace rnsign {
namespace {

constexpr size_t kMaxIdleCallers = 16'384;

CallerQueue::Id IdIn(KeyQueue& key_queue, const Job& job) {
  return {&key_queue, job.urgent && job.size() <= kSmallBatchItems};
}

// Moves that many rows from the front of `queue` to `out`.
void TakeFromFront(CallerQueue& queue, size_t rows, std::vector<Piece>& out) {
  queue.rows -= rows;
  queue.id.key_queue->rows -= rows;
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
  Ranking& ranking = queue.id.key_queue->callers[kind];
  auto entry = ranking.extract(queue.place[kind]);
  entry.key() = rank;
  queue.place[kind] = ranking.insert(ranking.end(), std::move(entry));
}

void UpdateRanks(CallerAccount& caller, ProcessorKind kind) {
  for (auto& [id, queue] : caller.queues)
    SetRank(queue, kind, {caller.used[kind], queue.place[kind]->first.last_turn});
}

// The rows of the key's first caller. The next callers' rows fill its last block, and a rest that
// would be too small for a block comes along.
size_t RowsToTake(const KeyQueue& key_queue, const TurnTerms& terms) {
  const CallerQueue& first = *key_queue.callers[terms.kind].begin()->second;
  const size_t rows = RoundUp(first.rows, terms.key_group);
  return key_queue.rows < rows + terms.key_group ? key_queue.rows : rows;
}

}  // namespace

void WorkQueue::Push(Piece piece) {
  CallerQueue& queue = QueueFor(*piece.job);
  queue.rows += piece.count;
  queue.id.key_queue->rows += piece.count;
  const std::pair place(piece.job->ticket, piece.first);
  queue.pieces.emplace(place, std::move(piece));
}

void WorkQueue::Remove(const Job& job) {
  const auto key_queue = key_queues_.find(IdOf(job));
  const auto caller = callers_.find(job.caller);
  if (key_queue == key_queues_.end() || caller == callers_.end()) return;
  const auto entry = caller->second.queues.find(IdIn(key_queue->second, job));
  if (entry == caller->second.queues.end()) return;
  CallerQueue& queue = entry->second;
  auto piece = queue.pieces.lower_bound({job.ticket, 0});
  while (piece != queue.pieces.end() && piece->first.first == job.ticket) {
    queue.rows -= piece->second.count;
    key_queue->second.rows -= piece->second.count;
    piece = queue.pieces.erase(piece);
  }
  EraseIfEmpty(queue);
}

size_t WorkQueue::Take(std::vector<const KeyQueue*> from, const TurnTerms& terms,
                       std::vector<Piece>& out) {
  const bool urgent = from.front()->urgent;
  const size_t were_waiting = waiting_callers_;
  const auto rank = [&](const KeyQueue* key_queue) { return key_queue->FirstRank(terms.kind); };
  std::ranges::make_heap(from, std::greater(), rank);
  std::vector<CallerAccount*> callers;
  size_t taken = 0;
  while (taken < terms.room && !from.empty()) {
    std::ranges::pop_heap(from, std::greater(), rank);
    const KeyQueue& key_queue = *from.back();
    const size_t rows = std::min(RowsToTake(key_queue, terms), terms.room - taken);
    const bool has_more = rows < key_queue.rows;
    TakeFrom(key_queue, terms.kind, rows, callers, out);
    taken += RoundUp(rows, terms.key_group);
    if (has_more) {
      std::ranges::push_heap(from, std::greater(), rank);
    } else {
      from.pop_back();
    }
  }

  std::vector<Usage> turn;
  turn.reserve(callers.size());
  for (CallerAccount* caller : callers)
    turn.push_back({&caller->used[terms.kind], std::exchange(caller->rows_in_turn, 0)});
  shares_[terms.kind].Charge(turn, terms.time(taken), urgent, were_waiting);
  for (CallerAccount* caller : callers) UpdateRanks(*caller, terms.kind);
  return taken;
}

void WorkQueue::TakeFrom(const KeyQueue& key_queue, ProcessorKind kind, size_t rows,
                         std::vector<CallerAccount*>& callers, std::vector<Piece>& out) {
  while (rows > 0) {
    CallerQueue& queue = *key_queue.callers[kind].begin()->second;
    const size_t count = std::min(rows, queue.rows);
    TakeFromFront(queue, count, out);
    rows -= count;
    if (queue.caller->rows_in_turn == 0) callers.push_back(queue.caller);
    queue.caller->rows_in_turn += count;
    if (queue.rows > 0) SetRank(queue, kind, {queue.caller->used[kind], ++turns_});
    EraseIfEmpty(queue);
  }
}

CallerQueue& WorkQueue::QueueFor(const Job& job) {
  if (callers_.size() >= next_cleaning_) ForgetIdleCallers();
  CallerAccount& caller = callers_[job.caller];
  if (caller.queues.empty()) {
    ++waiting_callers_;
    for (const ProcessorKind kind : kProcessorKinds)
      caller.used[kind] = std::max(caller.used[kind], par(kind));
  }
  const auto [place, is_new_key] =
      key_queues_.try_emplace(IdOf(job), KeyQueue{job.key.get(), job.urgent, job.engine});
  urgent_key_queues_ += size_t{is_new_key && job.urgent};
  KeyQueue& key_queue = place->second;
  const CallerQueue::Id id = IdIn(key_queue, job);
  const auto [entry, is_new] = caller.queues.try_emplace(id, CallerQueue{&caller, id});
  CallerQueue& queue = entry->second;
  if (!is_new) return queue;
  for (const ProcessorKind kind : kProcessorKinds) {
    Ranking& ranking = key_queue.callers[kind];
    queue.place[kind] =
        ranking.emplace_hint(ranking.end(), Rank{caller.used[kind], ++turns_}, &queue);
  }
  return queue;
}

void WorkQueue::EraseIfEmpty(CallerQueue& queue) {
  if (queue.rows > 0) return;
  CallerAccount& caller = *queue.caller;
  const CallerQueue::Id id = queue.id;
  KeyQueue& key_queue = *id.key_queue;
  for (const ProcessorKind kind : kProcessorKinds) key_queue.callers[kind].erase(queue.place[kind]);
  caller.queues.erase(id);
  if (caller.queues.empty()) --waiting_callers_;
  if (key_queue.rows > 0) return;
  urgent_key_queues_ -= size_t{key_queue.urgent};
  key_queues_.erase({key_queue.key, key_queue.urgent, key_queue.engine});
}

// A caller with no rows waiting is remembered while it is beyond par, so that sending one call at a
// time gains it nothing. This runs so seldom that it costs a constant time for each new caller.
void WorkQueue::ForgetIdleCallers() {
  const bool are_too_many = callers_.size() - waiting_callers_ > kMaxIdleCallers;
  std::erase_if(callers_, [&](const auto& entry) {
    const CallerAccount& caller = entry.second;
    const auto is_beyond_par = [&](ProcessorKind kind) { return caller.used[kind] > par(kind); };
    return caller.queues.empty() &&
           (are_too_many || std::ranges::none_of(kProcessorKinds, is_beyond_par));
  });
  next_cleaning_ = callers_.size() + std::max<size_t>(callers_.size() / 2, 256);
}

}  // namespace rnsign
